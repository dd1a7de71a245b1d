//! What one text of PTX declares.

use std::collections::HashMap;

use super::declarations::{Space, Variable, variables};
use super::tokens::{Tokens, Unreadable};

/// Who else can name a variable or a function. Of several definitions, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Linkage {
    Internal,
    /// It is only declared here.
    External,
    Weak,
    Visible,
}

#[derive(Debug)]
pub(crate) struct Function<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_kernel: bool,
    pub(crate) results: Vec<Variable<'a>>,
    pub(crate) parameters: Vec<Variable<'a>>,
    /// From its launch bounds. It is 0 without any.
    pub(crate) most_threads: u32,
    /// The attribute in its source that asks for clusters of blocks.
    pub(crate) cluster_attribute: Option<&'static str>,
    pub(super) body: &'a str,
}

/// The PTX of one source file, without its variables and functions.
#[derive(Debug, Default)]
pub(crate) struct Unit<'a> {
    /// The paths that `.loc` refers to.
    pub(crate) files: HashMap<u32, &'a str>,
    /// The text of each section of debug information.
    pub(crate) sections: HashMap<&'a str, &'a str>,
}

#[derive(Debug)]
pub(super) enum Declaration<'a> {
    Variable(Variable<'a>),
    Function(Function<'a>),
    Alias { name: &'a str, target: &'a str },
}

impl<'a> Unit<'a> {
    pub(super) fn read(
        text: &'a str,
    ) -> Result<(Self, Vec<(Linkage, Declaration<'a>)>), Unreadable> {
        let (mut tokens, mut unit, mut declarations) = (Tokens::new(text), Self::default(), vec![]);
        loop {
            let linkage = linkage(&mut tokens);
            let start = tokens;
            match tokens.next() {
                "" => return Ok((unit, declarations)),
                ".version" | ".address_size" | ".target" => skip_list(&mut tokens),
                ".pragma" => drop(tokens.skip_past(";")),
                ".file" => {
                    unit.files.insert(tokens.count()?, tokens.peek().trim_matches('"'));
                    skip_list(&mut tokens);
                }
                ".section" => {
                    let name = tokens.next();
                    tokens.expect("{")?;
                    unit.sections.insert(name, tokens.skip_block()?);
                }
                ".alias" => {
                    let name = tokens.name()?;
                    tokens.expect(",")?;
                    let target = tokens.skip_past(";").trim();
                    declarations.push((linkage, Declaration::Alias { name, target }));
                }
                kind @ (".entry" | ".func") => {
                    let defined = function(&mut tokens, kind == ".entry")?;
                    declarations.extend(defined.map(|it| (linkage, Declaration::Function(it))));
                }
                _ => {
                    tokens = start;
                    let declared = variables(&mut tokens, false)?.into_iter();
                    // Dynamic shared memory has no definition.
                    let defined = declared
                        .filter(|it| linkage != Linkage::External || it.space == Space::Shared);
                    declarations.extend(defined.map(|it| (linkage, Declaration::Variable(it))));
                    tokens.expect(";")?;
                }
            }
        }
    }
}

fn linkage(tokens: &mut Tokens<'_>) -> Linkage {
    let linkage = match tokens.peek() {
        ".extern" => Linkage::External,
        ".weak" | ".common" => Linkage::Weak,
        ".visible" => Linkage::Visible,
        _ => return Linkage::Internal,
    };
    tokens.next();
    linkage
}

fn skip_list(tokens: &mut Tokens<'_>) {
    while !tokens.next().is_empty() && tokens.take(",") {}
}

/// Reads what follows `.entry` or `.func`. A function that is only declared gives nothing.
fn function<'a>(
    tokens: &mut Tokens<'a>,
    is_kernel: bool,
) -> Result<Option<Function<'a>>, Unreadable> {
    let (results, name, parameters) = (parameters(tokens)?, tokens.name()?, parameters(tokens)?);
    let (mut most_threads, mut cluster_attribute) = (0, None);
    loop {
        match tokens.next() {
            "" => return Err(tokens.unreadable()),
            ";" => return Ok(None),
            "{" => break,
            ".pragma" => drop(tokens.skip_past(";")),
            ".maxntid" | ".reqntid" => most_threads = product(tokens)?,
            ".reqnctapercluster" if product(tokens)? > 1 => {
                cluster_attribute = cluster_attribute.or(Some("__cluster_dims__"));
            }
            ".blocksareclusters" => cluster_attribute = Some("__block_size__"),
            _ => {}
        }
    }
    let body = tokens.skip_block()?;
    Ok(Some(Function {
        name,
        is_kernel,
        results,
        parameters,
        most_threads,
        cluster_attribute,
        body,
    }))
}

fn parameters<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Variable<'a>>, Unreadable> {
    let mut all = Vec::new();
    if tokens.take("(") {
        while !tokens.take(")") {
            all.extend(variables(tokens, true)?);
            tokens.take(",");
        }
    }
    Ok(all)
}

fn product(tokens: &mut Tokens<'_>) -> Result<u32, Unreadable> {
    let mut product = tokens.count()?;
    while tokens.take(",") {
        product = product.saturating_mul(tokens.count()?);
    }
    Ok(product)
}
