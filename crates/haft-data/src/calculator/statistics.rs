//! The statistics of a list, which is never empty. They are named as in Python.

use super::arithmetic::{Arithmetic, Number};
use crate::error::{Error, Result};

pub(super) fn mean(math: &Arithmetic<'_>, all: &[Number]) -> Result<Number> {
    let sum = all.iter().try_fold(Number::exact(0), |sum, x| math.add(&sum, x))?;
    math.divide(&sum, &Number::exact(all.len()))
}

pub(super) fn median(math: &Arithmetic<'_>, all: &[Number]) -> Result<Number> {
    let sorted = sorted(all);
    mean(math, &sorted[(all.len() - 1) / 2..=all.len() / 2])
}

pub(super) fn mode(_: &Arithmetic<'_>, all: &[Number]) -> Result<Number> {
    let sorted = sorted(all);
    let runs = || sorted.chunk_by(|a, b| a.value == b.value);
    let longest = runs().map(<[Number]>::len).max();
    let modes: Vec<_> = runs().filter(|run| Some(run.len()) == longest).collect();
    match modes[..] {
        [only] => Ok(only[0].clone()),
        _ => Err(Error::invalid(format!("{} numbers tie as the most common.", modes.len()))),
    }
}

pub(super) fn sample_variance(math: &Arithmetic<'_>, all: &[Number]) -> Result<Number> {
    if all.len() < 2 {
        return Err(Error::invalid("A sample needs at least two numbers."));
    }
    math.divide(&squared_deviations(math, all)?, &Number::exact(all.len() - 1))
}

pub(super) fn population_variance(math: &Arithmetic<'_>, all: &[Number]) -> Result<Number> {
    math.divide(&squared_deviations(math, all)?, &Number::exact(all.len()))
}

fn squared_deviations(math: &Arithmetic<'_>, all: &[Number]) -> Result<Number> {
    let offset = -mean(math, all)?;
    all.iter().try_fold(Number::exact(0), |sum, x| {
        let deviation = math.add(x, &offset)?;
        math.add(&sum, &math.multiply(&deviation, &deviation)?)
    })
}

fn sorted(all: &[Number]) -> Vec<Number> {
    let mut sorted = all.to_vec();
    sorted.sort_by(|a, b| a.value.cmp(&b.value));
    sorted
}
