//! Whether a kernel behaves the same in a module of its own.
//!
//! Modules share only the memory that the host allocates. Each has its own copy of every variable and of
//! every function. So a kernel stands alone if it names no variable that can change, only loads from the
//! others, and neither takes a function's address nor calls through one.
//!
//! The optimiser might drop the stores to a variable that only another kernel reads. So variables are
//! looked for in the C that cicc writes before that too, which also tells the constant ones.

use rustc_hash::FxHashSet;

use super::ptx::{Ptx, names};

/// How the names start that cicc gives to literals and to the tables of its own library.
const LITERALS: [&str; 5] = ["$str", "__unnamed_", "__cudart_", "__const_$", "_$_"];

/// The instructions that only read at the addresses among their operands.
const LOADS: [&str; 5] = ["ld.", "ldu.", "prefetch", "cp.async", "isspacep"];

/// Why the kernels in `ptx` need their whole file, if they do. `reached` is cicc's C for the same text.
pub fn why_kernel_cannot_stand_alone(ptx: &Ptx<'_>, reached: &str) -> Option<String> {
    let (declarations, code): (Vec<&str>, Vec<&str>) = reached
        .lines()
        .filter(|line| !line.starts_with('#'))
        .partition(|line| words(line).any(|word| ["__device__", "__constant__"].contains(&word)));
    let (constant, mutable): (Vec<_>, Vec<_>) =
        declarations.into_iter().filter_map(declared).partition(|(_, is_constant)| *is_constant);
    let [constant, mut mutable] = [constant, mutable]
        .map(|list| FxHashSet::from_iter(list.into_iter().map(|(name, _)| name)));
    // cicc also declares stand-ins for empty parameters so. A real variable has a mangled name, or is in the PTX.
    mutable.retain(|name| {
        ["_Z", "__nv_static_"].iter().any(|start| name.starts_with(start))
            || ptx.variables.iter().any(|variable| variable.name == *name)
    });
    let shares = |name: &str| Some(format!("it uses the variable `{name}`, which must exist once"));
    if let Some(name) = code.into_iter().flat_map(words).find(|word| mutable.contains(word)) {
        return shares(name);
    }
    let functions = FxHashSet::from_iter(ptx.functions.iter().map(|function| function.name));
    ptx.functions.iter().find_map(|function| {
        let statements = function.statements();
        let is_indirect = |statement: &String| {
            [".callprototype", ".calltargets"].iter().any(|word| statement.contains(word))
                || !statement.starts_with("call")
                    && names(statement).any(|it| functions.contains(it))
        };
        if statements.iter().any(is_indirect) {
            return Some("it uses the address of a function".to_owned());
        }
        let named = FxHashSet::from_iter(statements.iter().flat_map(|statement| names(statement)));
        let mut used = ptx.variables.iter().filter(|variable| named.contains(variable.name));
        let shared = used.find(|variable| {
            let is_literal = LITERALS.iter().any(|start| variable.name.starts_with(start));
            variable.holds_address
                || !is_literal
                    && (!constant.contains(variable.name) || escapes(variable.name, &statements))
        });
        shares(shared?.name)
    })
}

/// Whether the statements of a function do anything with a variable's address but to load from it.
fn escapes(variable: &str, statements: &[String]) -> bool {
    let mut addresses = FxHashSet::from_iter([variable]);
    loop {
        let known = addresses.len();
        for (operation, operands) in statements.iter().filter_map(|it| it.split_once([' ', '\t'])) {
            let is = |starts: &[&str]| starts.iter().any(|start| operation.starts_with(start));
            if is(&LOADS) || !names(operands).any(|name| addresses.contains(name)) {
                continue;
            }
            let (results, sources) = match operands.trim_start().starts_with('{') {
                true => operands.split_once('}'),
                false => operands.split_once(','),
            }
            .unwrap_or_default();
            // Two addresses in one variable compare alike in each of its copies.
            if is(&["setp."]) && names(sources).all(|name| addresses.contains(name)) {
                continue;
            } else if is(&["set", "call"]) || operands.contains('[') {
                return true;
            } else if names(sources).any(|name| addresses.contains(name)) {
                addresses.extend(names(results));
            }
        }
        if addresses.len() == known {
            return false;
        }
    }
}

/// The name of the variable that a line of cicc's C declares, and whether it is constant.
fn declared(line: &str) -> Option<(&str, bool)> {
    let mut declarator = line.split([';', '=']).next()?.trim_end();
    while let Some(start) =
        declarator.rfind("__attribute__").filter(|at| is_last(&declarator[*at..]))
    {
        declarator = declarator[..start].trim_end();
    }
    // What follows the name is a bound, or the `)` of a pointer to a function or to an array.
    let pointer = declarator.find("(*").or(declarator.find("( *"));
    let end = declarator[pointer.unwrap_or(0)..].find(if pointer.is_some() {
        &['[', ')'][..]
    } else {
        &['[']
    });
    let head = &declarator[..end.map_or(declarator.len(), |end| pointer.unwrap_or(0) + end)];
    let qualifiers = Vec::from_iter(words(head.rsplit('*').next()?));
    let is_constant = qualifiers.contains(&"const") && !qualifiers.contains(&"volatile");
    Some((qualifiers.last()?, is_constant))
}

/// Whether nothing follows the attribute with which `text` starts.
fn is_last(text: &str) -> bool {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ')' && depth == 0
    });
    end == Some(text.len() - 1)
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !(c.is_alphanumeric() || "_$".contains(c))).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{Ptx, declared, why_kernel_cannot_stand_alone};

    #[test]
    fn a_declaration_gives_its_name_and_whether_it_can_change() {
        for (text, is_constant) in [
            ("int x", false),
            ("const float x[2][3] = {{1}}", true),
            ("const char *x", false),
            ("int *const x = (&other)", true),
            ("__attribute__((aligned(16))) const struct S x __attribute__((unused))", true),
            ("const volatile int x", false),
            ("int (*x[2])(const int)", false),
            ("const int ( *x)[2]", false),
        ] {
            let line = format!("static  __device__  __var_used__ {text};");
            assert_eq!(declared(&line), Some(("x", is_constant)), "{text}");
        }
    }

    #[test]
    fn a_kernel_stands_alone_while_it_only_loads_from_constants() {
        let reached = "static __device__ const int table[2];\nstatic __device__ int count;\n\
            static __device__ int _ZZ1fvE1x;\nstatic __device__ __T1 empty;\nf(empty);\n";
        let verdict = |body: &str, code: &str| {
            let text = format!(
                "// cicc\n.version 9.0\n.global .b8 table[8] = {{1, 2}};\n.global .u32 count;\n\
                 .global .b8 $str[1];\n.func f()\n{{\nret;\n}}\n.visible .entry k(\n.param .u64 p\n)\n\
                 {{\n.loc 1 2 3\nmov.u64 %rd1, table;\n{body}\nret;\n}}\n"
            );
            why_kernel_cannot_stand_alone(&Ptx::parse(&text).unwrap(), &[reached, code].concat())
        };
        for body in [
            "add.s64 %rd2, %rd1, %rd9; ld.global.u32 %r1, [%rd2]; st.global.u32 [%rd9], %r1;",
            "mov.u64 %rd3, $str; st.param.b64 [param0], %rd3; // count\ncall.uni f, ();",
            "add.s64 %rd2, %rd1, 8; setp.ne.s64 %p1, %rd1, %rd2;",
        ] {
            assert_eq!(verdict(body, ""), None, "{body}");
        }
        for (body, code, named) in [
            ("ld.global.u32 %r1, [count];", "", "`count`"),
            ("", "count = 1;", "`count`"),
            ("", "_ZZ1fvE1x = 1;", "`_ZZ1fvE1x`"),
            ("$L1:\n@%p1 st.global.u64 [%rd9], %rd3; cvta.global.u64 %rd3, %rd1;", "", "`table`"),
            ("setp.eq.s64 %p1, %rd1, %rd9;", "", "`table`"),
            ("mov.b64 {%r1, %r2}, %rd1; st.global.u32 [%rd9], %r2;", "", "`table`"),
            ("mov.u64 %rd2, f;", "", "function"),
            ("{ p0 : .callprototype ()_ (); call %rd9, (), p0; }", "", "function"),
        ] {
            assert!(verdict(body, code).is_some_and(|why| why.contains(named)), "{body}");
        }
    }
}
