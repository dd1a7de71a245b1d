//! `run`.

use std::ffi::OsString;

use cubuild::model::internal::dependency_of;
use cubuild::model::{BuildError, Product, TargetKind};
use cubuild::{Error, Plan};

use crate::build::execute;
use crate::foreground::hand_over;
use crate::invocation::{Invocation, RunnerOption, Wrapper, suggest_emulation};
use crate::options::Options;
use crate::session::Session;

pub(crate) fn run(
    session: &Session,
    options: &Options,
    target: Option<&str>,
    args: &[OsString],
    runner: &RunnerOption,
) -> Result<u8, Error> {
    let (config, plan) = session.plan_to_build(options)?;
    let programs: Vec<&Product> = plan
        .graph
        .products
        .iter()
        .filter(|product| {
            product.kind == TargetKind::Executable && dependency_of(&product.name).is_none()
        })
        .collect();
    let plain: Vec<&Product> = programs.iter().copied().filter(|product| !product.test).collect();
    let product = match (target, &plain[..], &programs[..]) {
        (Some(name), ..) => program(&plan, name)?,
        (None, [only], _) | (None, _, [only]) => only,
        (None, _, []) => {
            return Err(Error::Request(
                "there is nothing to run; add a target with `kind = \"executable\"`".to_owned(),
            ));
        }
        (None, ..) => {
            let names: Vec<&str> = programs.iter().map(|product| product.name.as_str()).collect();
            return Err(Error::Request(format!(
                "there are several programs; name one of {}",
                names.join(", ")
            )));
        }
    };
    let wrapper = Wrapper::new(&plan, runner, options)?;
    execute(session, options, &config, &plan, std::slice::from_ref(&product.name))?;
    if !wrapper.has_runner() {
        suggest_emulation(&plan, options, "run");
    }
    let mut command = wrapper.wrap(Invocation::of(&plan, product, &session.env)?).command();
    command.args(args);
    hand_over(&mut command)
        .map_err(|error| BuildError::io("run", command.get_program())(error).into())
}

/// The programs that a table with `each` has made, or else the one of this name.
pub(crate) fn programs<'a>(plan: &'a Plan, name: &str) -> Result<Vec<&'a Product>, Error> {
    let members =
        plan.graph.products.iter().filter(|product| product.group.as_deref() == Some(name));
    match members.map(|member| program(plan, &member.name)).collect::<Result<Vec<_>, _>>()? {
        none if none.is_empty() => Ok(vec![program(plan, name)?]),
        members => Ok(members),
    }
}

fn program<'a>(plan: &'a Plan, name: &str) -> Result<&'a Product, Error> {
    plan.goal(name)?;
    let product = plan.graph.product(name).filter(|product| product.kind == TargetKind::Executable);
    product.ok_or_else(|| {
        if let Some(member) =
            plan.graph.products.iter().find(|own| own.group.as_deref() == Some(name))
        {
            return Error::Request(format!(
                "`{name}` stands for several targets; name one, such as `{}`",
                member.name
            ));
        }
        Error::Request(format!(
            "`{name}` is no executable, so it cannot be run; use `cubuild build {name}`"
        ))
    })
}
