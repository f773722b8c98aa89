use std::sync::Arc;

use super::{Agent, AgentEvent, Message, model::AnyModel};
use crate::{Cancel, Error, Result, Runtime, call::DEFAULT_CALLER, runtime::Scope};

const DEFAULT_PROMPT: &str = "Carry out the user's task with the tools that you have, and check \
    your work. When it is done or cannot be done, say briefly what you did and found.";

/// Configures an [`Agent`]. Mistakes are reported by [`build`](AgentBuilder::build).
#[derive(Clone, Debug)]
#[must_use]
pub struct AgentBuilder {
    agent: Agent,
    role: Option<String>,
    system: Option<String>,
    goal: Option<String>,
    tools: Option<Vec<String>>,
}

impl AgentBuilder {
    pub(super) fn new(runtime: Runtime, model: Arc<dyn AnyModel>) -> AgentBuilder {
        let agent = Agent {
            model,
            system: String::new(),
            tools: Vec::new(),
            messages: Vec::new(),
            limits: runtime.limits().clone(),
            caller: DEFAULT_CALLER.to_owned(),
            conversation: crate::call::random_id(),
            cancel: Cancel::new(),
            listeners: Default::default(),
            runtime,
        };
        AgentBuilder { agent, role: None, system: None, goal: None, tools: None }
    }

    /// Says who the agent is, such as `a research analyst`.
    pub fn role(self, role: impl Into<String>) -> AgentBuilder {
        AgentBuilder { role: Some(role.into()), ..self }
    }

    /// Replaces the default instructions. The role, the goal and the tools'
    /// [guidance](Runtime::guidance) are still added.
    pub fn system(self, prompt: impl Into<String>) -> AgentBuilder {
        AgentBuilder { system: Some(prompt.into()), ..self }
    }

    /// Says what the agent is for, whatever its task.
    pub fn goal(self, goal: impl Into<String>) -> AgentBuilder {
        AgentBuilder { goal: Some(goal.into()), ..self }
    }

    /// Offers only these of the runtime's tools: names, groups, `base` or `all`. Neither the agent
    /// nor its helpers can call any other.
    pub fn tools(self, names: impl IntoIterator<Item: Into<String>>) -> AgentBuilder {
        AgentBuilder { tools: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the conversation that comes before each task. A reply that has calls must be followed
    /// by their results, in the same order.
    pub fn messages(mut self, messages: impl IntoIterator<Item = Message>) -> AgentBuilder {
        self.agent.messages = messages.into_iter().collect();
        self
    }

    /// Sets how many replies one task may take, in place of
    /// [`Limits::agent_turns`](crate::Limits::agent_turns).
    pub fn max_turns(mut self, turns: usize) -> AgentBuilder {
        self.agent.limits.agent_turns = turns;
        self
    }

    /// Sets how large the conversation may grow, in place of
    /// [`Limits::context_tokens`](crate::Limits::context_tokens).
    pub fn context_tokens(mut self, tokens: usize) -> AgentBuilder {
        self.agent.limits.context_tokens = tokens;
        self
    }

    /// Names the [caller](crate::Call::with_caller) of the agent's calls and its helpers'.
    pub fn caller(mut self, caller: impl Into<String>) -> AgentBuilder {
        self.agent.caller = caller.into();
        self
    }

    /// Names the [conversation](crate::Call::with_conversation) of its calls. By default each agent
    /// has one of its own. Each run is a turn in it.
    pub fn conversation(mut self, name: impl Into<String>) -> AgentBuilder {
        self.agent.conversation = name.into();
        self
    }

    /// Lets `cancel` end the agent's runs. Each call that was asked for still gets its result.
    pub fn cancel(mut self, cancel: &Cancel) -> AgentBuilder {
        self.agent.cancel = cancel.clone();
        self
    }

    /// Adds a listener. It should be quick, and a panic in it is caught.
    pub fn listener(
        mut self,
        listener: impl Fn(&AgentEvent<'_>) + Send + Sync + 'static,
    ) -> AgentBuilder {
        self.agent.listeners.add(listener);
        self
    }

    /// Checks the tools, the messages and the limits.
    pub fn build(self) -> Result<Agent> {
        let AgentBuilder { mut agent, role, system, goal, tools } = self;
        agent.limits.check()?;
        check_pairs(&agent.messages)?;
        let listed = agent.runtime.scope();
        agent.tools = tools.map_or(Ok(listed.tools.clone()), |names| listed.choose(&names))?;

        let scope = Scope::new(agent.tools.clone(), None);
        let paragraphs = [
            role.map(|role| format!("Your role: {role}")),
            Some(system.unwrap_or_else(|| DEFAULT_PROMPT.to_owned())),
            goal.map(|goal| format!("Your goal: {goal}")),
            Some(agent.runtime.guidance_for(agent.runtime.cwd(), &scope)),
        ];
        let paragraphs = paragraphs.into_iter().flatten().filter(|text| !text.is_empty());
        agent.system = paragraphs.collect::<Vec<_>>().join("\n\n");
        Ok(agent)
    }
}

/// Providers refuse a conversation in which calls and results do not pair up, and say little of why.
fn check_pairs(messages: &[Message]) -> Result<()> {
    let mut messages = messages.iter();
    while let Some(message) = messages.next() {
        if let Message::Tool { id, .. } = message {
            return Err(Error::invalid(format!(
                "The earlier messages have a result for `{id}`, which follows no such call. Remove it."
            )));
        }
        for call in message.calls() {
            if !matches!(messages.next(), Some(Message::Tool { id, .. }) if id == call.id()) {
                return Err(Error::invalid(format!(
                    "The earlier messages have no result after the call `{}`. Add one.",
                    call.id()
                )));
            }
        }
    }
    Ok(())
}
