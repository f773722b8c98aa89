//! Builtins that order items by a key. jaq's own keep the keys where the meter cannot see them.

use jaq_core::{Bind, Cv, ValT, ValX, box_iter::box_once};

use crate::json::jq::{
    meter::Charge,
    native::{Metered, Native},
    value::Value,
};

struct Keyed {
    /// An array of all that the filter gives for the item.
    key: Value,
    item: Value,
}

pub(super) fn natives() -> Vec<Native> {
    let filter = || [Bind::Fun(())].into();
    vec![
        ("sort_by", filter(), |call| box_once(with_keys(call, sort))),
        ("group_by", filter(), |call| box_once(with_keys(call, group))),
        ("min_by", filter(), |call| box_once(with_keys(call, min))),
        ("max_by", filter(), |call| box_once(with_keys(call, max))),
    ]
}

fn with_keys<'a>(
    (mut context, input): Cv<'a, Metered>,
    finish: fn(Vec<Keyed>) -> Value,
) -> ValX<'a, Value> {
    let (filter, context) = context.pop_fun();
    let mut charge = Charge::new(0);
    let mut all = Vec::new();
    for item in input.values() {
        let item = item?;
        let key = filter.run((context.clone(), item.clone())).collect::<ValX<'a, Value>>()?;
        charge.grow(size_of::<Keyed>());
        all.push(Keyed { key, item });
    }
    Ok(finish(all))
}

fn sort(mut all: Vec<Keyed>) -> Value {
    all.sort_by(|a, b| a.key.cmp(&b.key));
    all.into_iter().map(|it| it.item).collect()
}

fn group(mut all: Vec<Keyed>) -> Value {
    all.sort_by(|a, b| a.key.cmp(&b.key));
    let groups = all.chunk_by(|a, b| a.key == b.key);
    groups.map(|group| Value::from_iter(group.iter().map(|it| it.item.clone()))).collect()
}

fn min(all: Vec<Keyed>) -> Value {
    all.into_iter().min_by(|a, b| a.key.cmp(&b.key)).map(|it| it.item).unwrap_or_default()
}

fn max(all: Vec<Keyed>) -> Value {
    all.into_iter().max_by(|a, b| a.key.cmp(&b.key)).map(|it| it.item).unwrap_or_default()
}
