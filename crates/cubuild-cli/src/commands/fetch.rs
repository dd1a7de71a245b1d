//! `fetch`.

use cubuild::Update;

use crate::error::Error;
use crate::options::Options;
use crate::session::Session;

pub(crate) fn fetch(
    session: &Session,
    options: &Options,
    update: Option<Vec<String>>,
) -> Result<(), Error> {
    let update = match update {
        None => Update::None,
        Some(names) if names.is_empty() => Update::All,
        Some(names) => Update::Only(names),
    };
    match session.config(options)?.fetch(&session.manifest()?, update)? {
        0 => tell!("the project has no remote dependency"),
        1 => tell!("1 dependency is fetched and pinned"),
        count => tell!("{count} dependencies are fetched and pinned"),
    }
    Ok(())
}
