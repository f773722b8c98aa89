//! A provider that refuses what the real one is documented to refuse, and counts what its cache
//! would have held. Four bytes make a token.

use std::{
    collections::{HashMap, HashSet},
    ops::Deref,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::{
    http_server::{Reply, Seen, Server},
    model_server::{Turn, blocks, body, list},
};

/// No provider caches a shorter prefix.
const MIN_CACHED: usize = 1024;

/// How many blocks before a mark Anthropic looks for a cached prefix.
const LOOKBACK: usize = 20;

pub struct Strict {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    replies: usize,
    /// The digests of the prefixes that are cached.
    cache: HashSet<String>,
    /// For each signature given out: the prefix that it followed, and the signature before it.
    signed: HashMap<String, (String, Option<String>)>,
    tally: Tally,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub input: u64,
    pub cached: u64,
    pub refusals: Vec<String>,
}

/// Why a request is refused, if it is.
type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($why:tt)*) => {
        if !$condition {
            return Err(format!($($why)*));
        }
    };
}

impl Strict {
    /// Gives these turns in order, and the last one from then on.
    pub fn serve(provider: &'static str, turns: &[Turn]) -> Strict {
        let turns = turns.to_vec();
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Server::start(move |request| {
            let mut state = shared.lock().unwrap();
            let turn = turns[state.replies.min(turns.len() - 1)].clone();
            // OpenAI has both of its APIs at one address.
            let provider =
                if request.target.ends_with("/responses") { "openai-responses" } else { provider };
            state.answer(provider, request, turn).unwrap_or_else(|message| {
                state.tally.refusals.push(message.clone());
                let error = json!({"type": "invalid_request_error", "message": message});
                Reply::json(
                    400,
                    json!({"error": if provider == "ollama" { message.into() } else { error }}),
                )
            })
        });
        Strict { server, state }
    }

    /// Why it would refuse a request.
    pub fn refusal(&self, provider: &str, request: &Seen) -> Option<String> {
        self.state.lock().unwrap().answer(provider, request, Turn::default()).err()
    }

    pub fn tally(&self) -> Tally {
        self.state.lock().unwrap().tally.clone()
    }
}

impl Deref for Strict {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

/// A request up to and including one block.
struct Prefix {
    digest: String,
    tokens: usize,
    is_marked: bool,
}

/// Each prefix of a request. The first is what comes before the messages.
fn prefixes(body: &Value, blocks: &[Value]) -> Vec<Prefix> {
    let head = ["tools", "system", "instructions", "systemInstruction"].map(|key| &body[key]);
    let mut hasher = blake3::Hasher::new();
    let mut bytes = 0;
    let add = |block: &Value| {
        let text = block.to_string();
        let bare = text.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        hasher.update(bare.as_bytes());
        bytes += bare.len();
        Prefix { digest: hasher.finalize().to_string(), tokens: bytes / 4, is_marked: bare != text }
    };
    [json!(head)].iter().chain(blocks).map(add).collect()
}

impl State {
    fn answer(&mut self, provider: &str, request: &Seen, mut turn: Turn) -> Result<Reply, String> {
        let body = body(request);
        let blocks = blocks(provider, &body);
        let prefixes = prefixes(&body, &blocks);
        let input = prefixes.last().unwrap().tokens.max(3);
        check_fields(provider, &body)?;
        check_pairs(provider, &blocks)?;
        match provider {
            "openai" => check_chat(&body)?,
            "openai-responses" => check_responses(&body, &blocks)?,
            "anthropic" => {
                check_anthropic(request, &body, &blocks)?;
                self.check_thinking(&body, &blocks, &mut turn)?;
            }
            "gemini" => check_gemini(&body, !self.signed.is_empty())?,
            _ => check_ollama(&body, &blocks, input)?,
        }
        if let Some(signature) = &turn.signature {
            self.signed.entry(signature.clone()).or_default();
        }
        let cached = self.use_cache(provider, &body, &prefixes).min(input - 3);
        self.replies += 1;
        self.tally.input += input as u64;
        self.tally.cached += cached as u64;
        Ok(Turn { read: Some((input, cached)), ..turn }.reply(provider))
    }

    /// Gives the tokens that were cached, and caches this request.
    fn use_cache(&mut self, provider: &str, body: &Value, prefixes: &[Prefix]) -> usize {
        let is_anthropic = provider == "anthropic";
        if body["prompt_cache_options"]["mode"] == "explicit" {
            return 0;
        }
        let is_in_reach = |place: usize| {
            !is_anthropic || prefixes[place..].iter().take(LOOKBACK).any(|it| it.is_marked)
        };
        let hit = (0..prefixes.len())
            .rfind(|&place| is_in_reach(place) && self.cache.contains(&prefixes[place].digest));
        let stored =
            prefixes.iter().filter(|it| it.tokens >= MIN_CACHED && (it.is_marked || !is_anthropic));
        self.cache.extend(stored.map(|it| it.digest.clone()));
        hit.map_or(0, |place| prefixes[place].tokens)
    }

    /// Thinking is valid after the prefix that produced it. Earlier thinking may be gone only from
    /// the start.
    fn check_thinking(&mut self, body: &Value, blocks: &[Value], turn: &mut Turn) -> Verdict {
        let is_thinking = |block: &&Value| block["type"] == "thinking";
        let digest = |blocks: &[Value]| {
            let plain = Vec::from_iter(blocks.iter().filter(|it| !is_thinking(it)).cloned());
            prefixes(body, &plain).pop().unwrap().digest
        };
        let mut last = None;
        for (place, block) in blocks.iter().enumerate().filter(|(_, it)| is_thinking(it)) {
            let signature = block["signature"].as_str().unwrap_or_default();
            let is_valid = self.signed.get(signature).is_some_and(|(prefix, before)| {
                *prefix == digest(&blocks[..place]) && (last.is_none() || last == *before)
            });
            require!(
                is_valid,
                "Invalid `signature`. The block is bound to a different conversation."
            );
            last = Some(signature.to_owned());
        }
        if let Some(signature) = &mut turn.signature {
            *signature += &self.replies.to_string();
            self.signed.insert(signature.clone(), (digest(blocks), last));
        }
        Ok(())
    }
}

fn check_fields(provider: &str, body: &Value) -> Verdict {
    let known = match provider {
        "openai" => {
            "model messages tools stream stream_options temperature seed max_tokens \
            max_completion_tokens prompt_cache_key prompt_cache_options reasoning_effort"
        }
        "openai-responses" => {
            "model input instructions tools stream store include temperature \
            max_output_tokens prompt_cache_key prompt_cache_options reasoning text"
        }
        "anthropic" => "model messages system tools stream temperature max_tokens thinking",
        "gemini" => "contents systemInstruction tools generationConfig",
        _ => "model messages tools stream options think keep_alive truncate shift",
    };
    for (name, value) in body.as_object().unwrap() {
        require!(known.split(' ').any(|it| it == name), "Unknown parameter: `{name}`.");
        require!(!value.is_null() && *value != json!([]), "`{name}` is empty.");
    }
    Ok(())
}

/// Each call has one result, in order, and no id is used twice.
fn check_pairs(provider: &str, blocks: &[Value]) -> Verdict {
    let nested = blocks.iter().flat_map(|block| list(&block["tool_calls"]));
    let all = Vec::from_iter(blocks.iter().chain(nested));
    let at = |pointer: &str, kind: Option<&str>| {
        let of_kind = all.iter().filter(|it| kind.is_none_or(|kind| it["type"] == kind));
        Vec::from_iter(of_kind.filter_map(|it| it.pointer(pointer)?.as_str()))
    };
    let (calls, results) = match provider {
        "openai" => (at("/id", None), at("/tool_call_id", None)),
        "openai-responses" => {
            (at("/call_id", Some("function_call")), at("/call_id", Some("function_call_output")))
        }
        "anthropic" => (at("/id", Some("tool_use")), at("/tool_use_id", None)),
        "gemini" => (at("/functionCall/name", None), at("/functionResponse/name", None)),
        _ => (at("/function/name", None), at("/tool_name", None)),
    };
    require!(calls == results, "The calls {calls:?} have the results {results:?}.");
    let has_ids = !matches!(provider, "gemini" | "ollama");
    require!(!has_ids || HashSet::<_>::from_iter(&calls).len() == calls.len(), "An id recurs.");
    Ok(())
}

fn check_chat(body: &Value) -> Verdict {
    let model = body["model"].as_str().unwrap();
    require!(
        !(model.starts_with("gpt-5.6") && body.get("tools").is_some()),
        "Function tools with reasoning_effort are not supported for {model} in \
         /v1/chat/completions. To use function tools, use /v1/responses."
    );
    require!(
        !(model.starts_with("gpt-5") && body.get("max_tokens").is_some()),
        "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    );
    for call in list(&body["messages"]).iter().flat_map(|message| list(&message["tool_calls"])) {
        let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
        let parsed = serde_json::from_str::<Value>(arguments);
        require!(parsed.is_ok_and(|it| it.is_object()), "The arguments are no object.");
    }
    Ok(())
}

fn check_responses(body: &Value, items: &[Value]) -> Verdict {
    let is_old = body["model"].as_str().unwrap().starts_with("gpt-4");
    require!(!is_old || body.get("include").is_none(), "Encrypted content is not supported.");
    for (place, item) in items.iter().enumerate() {
        if item["type"] == "reasoning" {
            require!(item["encrypted_content"].is_string(), "Items are not persisted.");
            let next = items.get(place + 1).and_then(|next| next["type"].as_str());
            require!(
                matches!(next, Some("message" | "function_call")),
                "Reasoning lacks its item."
            );
        }
        // The real one takes this, and answers worse.
        require!(item["id"] != "msg" || item["phase"].is_string(), "A message lost its phase.");
    }
    Ok(())
}

fn check_anthropic(request: &Seen, body: &Value, blocks: &[Value]) -> Verdict {
    require!(request.header("anthropic-version").is_some(), "anthropic-version is required.");
    require!(body["max_tokens"].is_u64(), "max_tokens: Field required.");
    require!(request.body.matches("cache_control").count() <= 4, "Over 4 blocks are marked.");
    for tool in list(&body["tools"]) {
        let is_union =
            ["oneOf", "anyOf", "allOf"].iter().any(|it| tool["input_schema"].get(it).is_some());
        require!(!is_union, "input_schema does not support oneOf, allOf, or anyOf at the top.");
    }
    for message in list(&body["messages"]) {
        require!(message["content"] != json!([]), "A message has no content.");
    }
    for block in blocks {
        require!(block["text"].as_str().is_none_or(|it| !it.trim().is_empty()), "A text is blank.");
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        require!(
            block["id"].as_str().is_none_or(|id| id.chars().all(is_plain)),
            "An id is invalid."
        );
        require!(block.get("input").is_none_or(Value::is_object), "An input is no object.");
    }
    Ok(())
}

/// Since the user last spoke, the first call of each step has its signature, if the model signs.
fn check_gemini(body: &Value, signs: bool) -> Verdict {
    let is_said = |it: &&Value| it["role"] == "user" && it["parts"][0]["text"].is_string();
    for step in list(&body["contents"]).iter().rev().take_while(|it| !is_said(it)) {
        let call = list(&step["parts"]).iter().find(|part| part.get("functionCall").is_some());
        require!(
            !signs || call.is_none_or(|call| call["thoughtSignature"].is_string()),
            "Function call is missing a thought_signature."
        );
    }
    Ok(())
}

fn check_ollama(body: &Value, messages: &[Value], input: usize) -> Verdict {
    if input as u64 > body["options"]["num_ctx"].as_u64().unwrap_or(4096) {
        // The real one says nothing here.
        require!(body["truncate"] == false, "The start of the conversation was dropped.");
        return Err("the input length exceeds the context length".to_owned());
    }
    for call in messages.iter().flat_map(|message| list(&message["tool_calls"])) {
        require!(call["function"]["arguments"].is_object(), "The arguments are no object.");
    }
    Ok(())
}
