//! Tool definitions, as each provider takes them.

use haft::{
    DynamicTool, Output, Runtime, Spec,
    dialect::Dialect::{self, *},
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{
    dialect_replies::{DIALECTS, body},
    dialect_streams::seeded,
    fixture::assert_has,
};

fn offered(dialect: Dialect, spec: &Spec) -> Value {
    let pointer = match dialect {
        OpenAi => "/0/function/parameters",
        OpenAiResponses => "/0/parameters",
        Anthropic => "/0/input_schema",
        _ => "/0/functionDeclarations/0/parametersJsonSchema",
    };
    let offer = dialect.offer([spec]);
    offer.definitions().pointer(pointer).unwrap_or_else(|| panic!("{offer:?}")).clone()
}

fn spec(schema: Value) -> Spec {
    Spec::from_schema("t", "", schema)
}

#[test]
fn the_built_in_tools_lose_nothing() {
    // A list that may hold anything must say so, or OpenAI refuses it.
    let text = |schema: &Value| {
        schema.to_string().replace(r#""items":{},"#, "").replace(r#","items":{}"#, "")
    };
    for tool in haft::tools::all() {
        for dialect in DIALECTS {
            assert_eq!(text(&offered(dialect, tool.spec())), text(tool.spec().schema()));
        }
    }
}

#[test]
fn a_recursive_schema_is_spelled_out_twice() {
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Tree {
        label: String,
        children: Vec<Tree>,
    }

    for dialect in DIALECTS {
        let schema = offered(dialect, &Spec::new::<Tree>("t", ""));
        assert!(!schema.to_string().contains("$ref"), "{schema}");
        let child = &schema["properties"]["children"]["items"];
        assert_eq!(child["required"], json!(["label", "children"]));
        let rest = json!({"type": "object", "description": "Nests in the same form as above."});
        assert_eq!(child["properties"]["children"]["items"], rest);
    }
}

#[test]
fn a_root_union_becomes_one_object() {
    let shape = |kind, size: &str| {
        let properties = json!({"kind": {"const": kind}, size: {"type": "number"}});
        json!({"type": "object", "properties": properties, "required": ["kind", size]})
    };
    let union = spec(json!({
        "$defs": {"A circle": shape("circle", "radius")},
        "oneOf": [{"$ref": "#/$defs/A%20circle"}, shape("square", "side")],
        "allOf": [{"properties": {"name": {"type": "string"}}, "required": ["name"]}],
    }));
    let expected = json!({
        "type": "object",
        "description": r#"Give one of: {kind="circle", radius}; {kind="square", side}."#,
        "properties": {
            "name": {"type": "string"},
            "kind": {"type": "string", "enum": ["circle", "square"]},
            "radius": {"type": "number"},
            "side": {"type": "number"},
        },
        "required": ["name", "kind"],
    });
    for dialect in DIALECTS {
        assert_eq!(offered(dialect, &union), expected);
    }
}

#[test]
fn keywords_that_a_provider_refuses_are_replaced() {
    let data = json!({"type": "object", "default": {"$ref": "x", "const": 1}});
    for (dialect, given, expected) in [
        (OpenAi, json!({"type": "array"}), json!({"type": "array", "items": {}})),
        (OpenAi, json!(true), json!({})),
        (Anthropic, json!({"items": [{}]}), json!({"prefixItems": [{}]})),
        (
            Anthropic,
            json!({"minimum": 1, "exclusiveMinimum": true}),
            json!({"exclusiveMinimum": 1}),
        ),
        (Gemini, json!({"const": "a"}), json!({"type": "string", "enum": ["a"]})),
        (Gemini, json!({"const": true}), json!({"description": "One of [true]."})),
        (Gemini, json!({"pattern": "^a"}), json!({"description": r#"(pattern: "^a")"#})),
        (Gemini, json!({"oneOf": [{"not": {}}]}), json!({"anyOf": [{}]})),
        (Gemini, json!({"allOf": [{"type": "string"}]}), json!({"type": "string"})),
        (Gemini, data.clone(), data),
    ] {
        // A property may have the name of a keyword.
        let schema = offered(dialect, &spec(json!({"properties": {"definitions": given}})));
        assert_eq!(schema["properties"]["definitions"], expected, "{dialect:?}");
    }
}

#[test]
fn references_that_multiply_are_followed_only_so_far() {
    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", (n + 1) % 40)});
        (n.to_string(), json!({"type": "object", "properties": {"a": next, "b": next, "c": next}}))
    };
    let defs = serde_json::Map::from_iter((0..40).map(level));
    let schema = offered(Gemini, &spec(json!({"$ref": "#/$defs/0", "$defs": defs})));
    assert!(schema.pointer("/properties/a/properties/b/properties/c").is_some());
    assert!(schema.to_string().len() < 100_000);
}

#[test]
fn only_the_tool_that_cannot_be_rewritten_is_set_aside() {
    let wide = serde_json::Map::from_iter((0..3000).map(|n| (format!("p{n}"), json!({}))));
    for (schema, problem) in [
        (json!({"properties": {"a": {"$ref": "#gone"}}}), "refers to `#gone`"),
        (json!({"properties": wide}), "more than 2000 parts"),
        (json!({"type": "string"}), "must describe an object"),
    ] {
        let offer = Anthropic.offer([&spec(schema), haft::tools::read().spec()]);
        assert_eq!(offer.definitions().as_array().unwrap().len(), 1);
        assert_has(offer.set_aside()[0].message(), "`t` is set aside");
        assert_has(offer.set_aside()[0].message(), problem);
    }
    assert_eq!(*Gemini.offer([]).definitions(), json!([]));
}

#[test]
async fn renamed_arguments_reach_the_tool_under_their_own_names() {
    let row = json!({"type": "object", "properties": {"$top": {"type": "integer"}}});
    let schema = json!({
        "properties": {"$top": {}, "top": {}, "a-b": {}, "rows": {"items": row}, "map": {}},
        "required": ["$top"],
    });
    let echo = DynamicTool::new(spec(schema.clone()), async |args, _| Ok(Output::json(args)));
    let runtime = Runtime::builder().tool(echo).build().unwrap();
    let own = json!({"$top": 1, "top": 2, "a-b": 3, "rows": [{"$top": 4}], "map": {"top_2": 5}});

    assert_eq!(offered(OpenAi, &spec(schema.clone()))["required"], json!(["$top"]));
    for (dialect, hyphened) in [(Anthropic, "a-b"), (Gemini, "a_b")] {
        let schema = offered(dialect, &spec(schema.clone()));
        assert_eq!(schema["required"], json!(["top_2"]));
        assert!(schema["properties"].get(hyphened).is_some());

        let sent =
            json!({"top_2": 1, "top": 2, hyphened: 3, "rows": [{"top_2": 4}], "map": {"top_2": 5}});
        let reply =
            dialect.offer(runtime.tools()).parse(&body(dialect, &[("1", "t", sent)], false));
        assert_eq!(runtime.batch(reply.unwrap().calls()).await[0].data(), Some(&own));
    }
}

#[test]
fn tool_names_are_made_portable_and_mapped_back() {
    let specs = ["fs.read", "fs_read"].map(|name| Spec::from_schema(name, "", json!({})));
    let offer = OpenAi.offer(&specs);
    assert_eq!(offer.definitions()[0]["function"]["name"], "fs_read_2");
    let calls = [("1", "fs_read_2"), ("2", "functions.fs_read"), ("3", "mine")];
    let reply = offer.parse(&body(OpenAi, &calls.map(|(id, name)| (id, name, json!({}))), false));
    let calls = reply.unwrap().calls();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call.tool())),
        ["fs.read", "fs_read", "mine"]
    );
}

/// Keywords in any arrangement, valid or not, with references that go round.
fn schema_like() -> impl Strategy<Value = Value> {
    let leaf = select(vec![
        json!(true),
        json!({"$ref": "#"}),
        json!({"$ref": "#/$defs/a"}),
        json!({"type": "array"}),
        json!({"const": "x"}),
        json!({"required": ["$a", "b"]}),
        json!({"type": ["object", "null"], "pattern": "a"}),
    ]);
    leaf.prop_recursive(4, 24, 3, |inner| {
        let lists = select(&["allOf", "anyOf", "oneOf", "items"][..]);
        let single = select(&["items", "not", "additionalProperties"][..]);
        let properties = vec((select(&["$a", "a", "1", "a.b"][..]), inner.clone()), 0..3);
        prop_oneof![
            (lists, vec(inner.clone(), 1..3)).prop_map(|(key, list)| json!({key: list})),
            (single, inner).prop_map(|(key, one)| json!({key: one})),
            properties.prop_map(|all| json!({"properties": Value::from_iter(all)})),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_schema_comes_out_as_a_valid_plain_object(
        dialect in select(&DIALECTS[..]),
        root in schema_like(),
        shared in schema_like(),
    ) {
        let schema = offered(dialect, &spec(json!({"allOf": [root], "$defs": {"a": shared}})));
        prop_assert!(jsonschema::draft202012::meta::is_valid(&schema), "{schema}");
        prop_assert!(schema["type"] == "object" && schema["properties"].is_object());
        prop_assert!(["allOf", "anyOf", "oneOf", "not"].iter().all(|key| schema.get(key).is_none()));
        let refused: &[&str] = if dialect == Gemini { &["$ref", "$a", "allOf", "const"] } else { &["$ref"] };
        prop_assert!(refused.iter().all(|key| !schema.to_string().contains(&format!("{key:?}:"))), "{schema}");
    }
}
