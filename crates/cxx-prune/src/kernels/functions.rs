//! Finds the functions whose statements only a GPU runs.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::attributes::without_underscores;
use crate::syntax::{Declaration, Form, NameSort, Syntax};
use crate::tokens::{Position, Tokens};
use crate::words::Name;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DeviceCode {
    Kernel,
    KernelTemplate,
    /// A `__device__` function whose body matters only when it runs.
    Function,
}

pub(super) struct Function<'t> {
    pub(super) code: DeviceCode,
    pub(super) name: &'t [u8],
    /// Its braces, with all between them.
    pub(super) statements: Range<Position>,
}

/// The definitions of kernels and of functions for the device alone, in order. One in doubt is not listed.
pub(super) fn on_device<'t>(syntax: &Syntax<'t>) -> Vec<Function<'t>> {
    let tokens = &syntax.tokens;
    let is_for_device = |function: &Declaration| {
        has_attribute(tokens, function, b"device") && !has_attribute(tokens, function, b"host")
    };
    // nvcc compiles a function for both sides if any two of its declarations differ.
    let (mut declared_for_host, mut defined_for_host) =
        (FxHashSet::default(), FxHashSet::default());
    for (_, declaration) in syntax.declarations() {
        let name = declaration.name.as_ref().map(|name| name.last);
        match declaration.form {
            Form::Fixed | Form::Unsure => {
                declared_for_host.extend(declaration.tokens.clone().map(|at| tokens[at].name))
            }
            Form::Function | Form::FunctionOrVariable if !is_for_device(declaration) => {
                match declaration.function_body() {
                    Some(_) => defined_for_host.extend(name),
                    None => declared_for_host.extend(name),
                }
            }
            _ => {}
        }
    }
    let may_be_for_host = |function: &Declaration, name: Name| {
        (function.class.is_none() || function.specifiers.is_friend)
            && (declared_for_host.contains(&name)
                || function.is_instance() && defined_for_host.contains(&name))
    };
    let classify = |function: &Declaration| {
        let (statements, name) = (syntax.statements(function)?, function.name.as_ref()?);
        // Whether a constructor or a destructor is empty matters to a variable on the device.
        let only_runs = matches!(name.sort, NameSort::Identifier | NameSort::Operator)
            && !function.specifiers.is_constexpr
            && !syntax.deduces(function);
        let code = match has_attribute(tokens, function, b"global") {
            true if function.is_templated => DeviceCode::KernelTemplate,
            true => DeviceCode::Kernel,
            false
                if only_runs
                    && is_for_device(function)
                    && !may_be_for_host(function, name.last) =>
            {
                DeviceCode::Function
            }
            false => return None,
        };
        Some(Function { code, name: tokens.spelling(name.position), statements })
    };
    syntax.declarations().filter_map(|(_, function)| classify(function)).collect()
}

/// Whether a function itself has this attribute. Those of its parameters do not count.
fn has_attribute(tokens: &Tokens<'_>, function: &Declaration, wanted: &[u8]) -> bool {
    let attributes = tokens
        .outermost(function.head())
        .flat_map(|at| at..tokens.after_attribute(at).unwrap_or(at));
    attributes.into_iter().any(|at| without_underscores(tokens.spelling(at)) == wanted)
}
