//! `run` and `test`.

use std::ffi::OsString;
use std::process::Command;

use cubuild::model::internal::dependency_of;
use cubuild::model::{BuildError, Product, TargetKind};
use cubuild::{Error, Plan};
use cubuild_os::Exit;

use crate::args::Options;
use crate::build::execute;
use crate::foreground::hand_over;
use crate::session::Session;

/// The status with which a test says that it cannot run here, as with Automake and Meson.
const SKIPPED: i32 = 77;

pub(crate) fn run(
    session: &Session,
    options: &Options,
    target: Option<&str>,
    args: &[OsString],
) -> Result<u8, Error> {
    let (config, loaded) = session.load_to_build(options)?;
    let plan = loaded.plan()?;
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
    execute(session, options, &config, &plan, std::slice::from_ref(&product.name))?;
    let mut command = command(&plan, product, args)?;
    hand_over(&mut command)
        .map_err(|error| BuildError::io("run", command.get_program())(error).into())
}

/// Tests run one after another, since they share the GPU.
pub(crate) fn test(
    session: &Session,
    options: &Options,
    names: &[String],
    args: &[OsString],
) -> Result<u8, Error> {
    let (config, loaded) = session.load_to_build(options)?;
    let plan = loaded.plan()?;
    let tests: Vec<&Product> = match names {
        [] => plan.graph.products.iter().filter(|product| product.test).collect(),
        _ => {
            names.iter().map(|name| programs(&plan, name)).collect::<Result<Vec<_>, _>>()?.concat()
        }
    };
    if tests.is_empty() {
        return Err(Error::Request(
            "there is no test; set `test = true` on an executable".to_owned(),
        ));
    }
    execute(
        session,
        options,
        &config,
        &plan,
        &tests.iter().map(|test| test.name.clone()).collect::<Vec<_>>(),
    )?;
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for test in tests {
        let exit = cubuild_os::Process::from(command(&plan, test, args)?)
            .cancel(&session.cancel_on_signal())
            .run();
        let Exit { code, output, .. } = exit.map_err(BuildError::io("run", &test.name))?;
        if session.signal_status().is_some() {
            return Err(BuildError::Cancelled.into());
        }
        let (outcome, count) = match code {
            0 => ("passed", &mut passed),
            SKIPPED => ("skipped", &mut skipped),
            _ => ("failed", &mut failed),
        };
        *count += 1;
        if options.json() {
            say!(
                "{}",
                crate::export::tagged(
                    "test",
                    serde_json::json!({ "target": test.name, "outcome": outcome, "status": code, "output": output })
                )
            );
        } else {
            say!(
                "test {}: {outcome}{}",
                test.name,
                if outcome == "failed" { format!(" with status {code}") } else { String::new() }
            );
            output
                .lines()
                .filter(|_| code != 0 || options.verbose)
                .for_each(|line| say!("  {line}"));
        }
    }
    if !options.json() {
        say!("{passed} passed, {failed} failed, {skipped} skipped");
    }
    Ok(u8::from(failed > 0))
}

/// The programs that a table with `each` has made, or else the one of this name.
fn programs<'a>(plan: &'a Plan, name: &str) -> Result<Vec<&'a Product>, Error> {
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

fn command(plan: &Plan, product: &Product, args: &[OsString]) -> Result<Command, Error> {
    let mut command = plan
        .command(product)
        .ok_or_else(|| Error::Request(format!("`{}` makes no program", product.name)))?;
    command.args(args);
    Ok(command)
}
