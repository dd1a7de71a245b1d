//! Loads and stores, with the checks that make them fail where a GPU's would.

use std::collections::HashMap;
use std::ops::Range;

use super::operations::Operation;
use super::scope::{Code, Position, Scope, Unknown};
use super::table::Kind;
use super::tables::Tables;
use super::values::Value;
use crate::ptx::{Operand, Space, Type};

/// The words of an access that another thread's may meet without a race. Older code, such as CUB's, uses
/// the operators that go past the cache to that end.
const STRONG: [&str; 7] = ["volatile", "relaxed", "acquire", "release", "cg", "cv", "wt"];

/// One `ld` or `st`.
struct Access<'o, 'b, 'a> {
    operation: &'o Operation<'b, 'a>,
    address: &'b Operand<'a>,
    base: &'b Operand<'a>,
    offset: i64,
    values: &'b [Operand<'a>],
    element: Type,
    space: Option<Space>,
}

impl<'o, 'b, 'a> Access<'o, 'b, 'a> {
    fn of(operation: &'o Operation<'b, 'a>) -> Option<Self> {
        let (address, values) = match (operation.kind, operation.inputs) {
            (Kind::Load, [address]) => (address, operation.outputs),
            (Kind::Store, [address, values]) => (address, values.parts()),
            _ => return None,
        };
        let Operand::Address { base, offset } = address else { return None };
        let (element, space) = (operation.first_type(), operation.instruction.spaces().next());
        let is_whole = values.len().is_power_of_two();
        is_whole.then_some(Self {
            operation,
            address,
            base,
            offset: *offset,
            values,
            element,
            space,
        })
    }

    fn size(&self) -> u32 {
        self.element.bytes() * self.values.len() as u32
    }

    fn writes(&self) -> bool {
        self.operation.kind == Kind::Store
    }

    /// Whether other threads can reach its memory.
    fn is_common(&self) -> bool {
        !matches!(self.space, Some(Space::Local | Space::Parameter))
    }

    fn site(&self, tables: &mut Tables<'_>, place: &str, offset: i64) -> String {
        let has = |word| self.operation.has(word);
        let flags = [
            (self.writes(), " | kWrites"),
            (self.operation.has_any(&STRONG), " | kIsStrong"),
            (has("volatile"), " | kIsVolatile"),
            (has("cta"), " | kIsOfBlock"),
            (has("release"), " | kReleases"),
        ];
        let set = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| *flag);
        tables.site(place, offset, self.size(), &String::from_iter(["0"].into_iter().chain(set)))
    }
}

/// Accesses to shared memory that follow each other, and differ only in their offsets, share one check.
#[derive(Debug, Default)]
pub(super) struct SharedChecks {
    /// For the statement of each access: the check that comes before it, its pointer, and its site.
    members: HashMap<usize, (String, String, String)>,
    /// How many pointers the checks need.
    pub(super) count: usize,
}

impl<'a> Scope<'_, 'a> {
    /// Plans the checks of the shared accesses in one basic block. `places` has the place of each statement.
    pub(super) fn plan_shared_checks(
        &self,
        statements: Range<usize>,
        places: &[String],
        checks: &mut SharedChecks,
        tables: &mut Tables<'_>,
    ) {
        let mut groups: Vec<Vec<(usize, Access<'_, '_, 'a>)>> = Vec::new();
        let mut open: HashMap<(usize, u32, i64), usize> = HashMap::new();
        for statement in statements {
            let Some(operation) = &self.operations[statement] else { continue };
            if let Some(access) = Access::of(operation).filter(|it| it.space == Some(Space::Shared))
            {
                let (size, next) = (access.size(), groups.len());
                let register =
                    access.base.register().filter(|_| operation.instruction.guard.is_none());
                let key = register.map(|it| (it, size, access.offset.rem_euclid(size.into())));
                let group = key.map_or(next, |key| *open.entry(key).or_insert(next));
                groups.resize_with(next.max(group + 1), Vec::new);
                groups[group].push((statement, access));
            }
            let is_written = |register| operation.outputs.contains(&Operand::Register(register));
            open.retain(|(register, ..), _| operation.kind != Kind::Call && !is_written(*register));
        }
        for group in groups {
            let (first, pointer) = (&group[0].1, format!("checked{}", checks.count));
            let Ok(base) = self.bits(first.base, Type::WORD) else { continue };
            let offsets = || group.iter().map(|(_, access)| i64::from(access.offset as i32));
            let (least, size) = (offsets().min().unwrap_or(0), first.size());
            let span = offsets().max().unwrap_or(0) - least + i64::from(size);
            let (first_site, count) = (tables.sites.len(), group.len());
            let mut check = format!(
                "{pointer} = SHARED((u32)({base} + {least}), {size}, {span}, sites + {first_site}, {count});"
            );
            for ((statement, access), offset) in group.iter().zip(offsets()) {
                let site = access.site(tables, &places[*statement], offset - least);
                let own = format!("{pointer} + {}", offset - least);
                checks.members.insert(*statement, (std::mem::take(&mut check), own, site));
            }
            checks.count += 1;
        }
    }

    pub(super) fn access(
        &self,
        operation: &Operation<'_, 'a>,
        position: Position<'_>,
        checks: &SharedChecks,
        tables: &mut Tables<'_>,
    ) -> Code {
        let access = Access::of(operation).ok_or_else(Unknown::default)?;
        let (check, pointer, site) = match checks.members.get(&position.statement) {
            Some(planned) => planned.clone(),
            None => self.locate(&access, position.place, tables)?,
        };
        let is_strong = access.is_common() && operation.has_any(&STRONG);
        let is_watched = access.is_common() && self.kernel.options.checks_races;
        if !is_strong && !is_watched {
            return Ok(format!("{check} p = {pointer}; {}", self.transfer(&access, "p")?));
        }

        // The whole value moves at once, by way of a buffer.
        let (size, transfer) = (access.size(), self.transfer(&access, "buffer")?);
        let copy = if is_strong { "COPY_STRONGLY" } else { "COPY" };
        let watch = |call: &str| if is_watched { call.to_owned() } else { String::new() };
        let mut code = format!("{check} p = {pointer}; ");
        code += &match access.writes() {
            true => {
                let watch = watch(&format!("cubuild_watch_write({site}, p, buffer);"));
                format!("{transfer} {watch} {copy}({size}, p, buffer);")
            }
            false => {
                let watch = watch(&format!("cubuild_watch_read({site}, p);"));
                format!("{watch} {copy}({size}, buffer, p); {transfer}")
            }
        };
        // Older code lets the lanes of a warp exchange values through volatile memory with no barrier. It
        // works if they all make one such access before any makes the next.
        let keeps_in_step = operation.has("volatile");
        if !access.writes() && is_strong && (keeps_in_step || position.may_repeat) {
            let place = position.place;
            code += &format!(
                " cubuild_poll({place}, p, fingerprint<{size}>(buffer), {keeps_in_step});"
            );
            tables.may_wait = true;
        } else if keeps_in_step {
            code += " cubuild_yield();";
            tables.may_wait = true;
        }
        Ok(code)
    }

    /// The check, the pointer and the site of an access outside shared memory.
    fn locate(
        &self,
        access: &Access<'_, '_, 'a>,
        place: &str,
        tables: &mut Tables<'_>,
    ) -> Result<(String, String, String), Unknown> {
        let (address, size) = (self.bits(access.address, Type::WORD)?, access.size());
        if let (Some(Space::Parameter), Operand::Variable { index, .. }) =
            (access.space, access.base)
        {
            let pointer = format!("{} + {}", self.pointer_to(*index)?, access.offset);
            return Ok((String::new(), pointer, String::new()));
        }
        let site = access.site(tables, place, 0);
        let pointer = match access.space {
            Some(Space::Parameter) if self.is_kernel() => {
                format!("cubuild_locate({site}, {address})")
            }
            Some(Space::Parameter | Space::Local) => format!("LOCAL({address}, {size}, {site})"),
            _ => format!("GENERIC({address}, {size}, {site})"),
        };
        Ok((String::new(), pointer, site))
    }

    /// Moves the values of an access between their registers and the bytes at `pointer`.
    fn transfer(&self, access: &Access<'_, '_, 'a>, pointer: &str) -> Code {
        let element = access.element;
        let each = access.values.iter().zip(0..).map(|(operand, index)| {
            let memory =
                format!("AT({}, {pointer} + {})", element.in_cxx(), index * element.bytes());
            match operand {
                Operand::Name { name: "_", .. } => Ok(String::new()),
                _ if access.writes() => Ok(format!("{memory} = {};", self.read(operand, element)?)),
                _ => self.write(operand, Value::of(element, memory)),
            }
        });
        each.collect()
    }
}
