//! The translator: a process that an emulated program starts, and asks about its PTX.
//!
//! It is a copy of whichever program planned the build, which may be a Cargo build script. Such a program
//! has a `main` of its own, so this takes over before that. The other side is `native/runtime/translator.cpp`.

mod answers;
mod compiler;
mod wire;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cuda_arch::Variant;

use self::compiler::Compiler;
use self::wire::{Answer, Request};
use crate::ptx::{Program, Unreadable};
use crate::translate::{Options, Paths, Reach, lines_of, translate};

/// The first argument of a program that is to be the translator.
pub(crate) const ARGUMENT: &str = "--be-cubuilds-translator";

/// The loader calls this in each program that has this crate.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "only the name of its section makes a function run before `main`")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn serve_if_asked() {
        if std::env::args_os().nth(1).is_some_and(|first| first == ARGUMENT) {
            // The end of the program that asks is the usual end here.
            drop(serve(io::stdin().lock(), io::stdout().lock()));
            std::process::exit(0);
        }
    }
    serve_if_asked
};

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it has machine code for a GPU, and no PTX; build its source with `--emulate`")]
    NoPtx,
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error(transparent)]
    Io(#[from] io::Error),
}

struct Server {
    options: Options,
    paths: Paths,
    compiler: Compiler,
    programs: Vec<Program<'static>>,
}

/// Answers requests until there are no more. Each answer starts with the reason for a refusal, or an empty text.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(dead_code))]
fn serve(input: impl Read, mut output: impl Write) -> io::Result<()> {
    let mut request = Request(input);
    let mut server = Server::new(&mut request)?;
    loop {
        let (kind, mut answer) = (request.number()?, Answer::default());
        if let Err(refusal) = server.answer(kind, &mut request, answer.bytes("")) {
            answer = Answer::default();
            answer.bytes(refusal.to_string());
        }
        output.write_all(&answer.0)?;
        output.flush()?;
    }
}

impl Server {
    fn new(request: &mut Request<impl Read>) -> io::Result<Self> {
        let mut flag = || request.number().map(|number| number != 0);
        let options = Options {
            checks_races: flag()?,
            has_address_sanitizer: flag()?,
            has_debugger: flag()?,
            counts_lines: flag()?,
        };
        let is_clang = flag()?;
        let (root, runtime) = (text(request)?.into(), text(request)?);
        let compiler = Compiler { root, runtime, command: texts(request)?, is_clang };
        let library_dirs =
            texts(request)?.iter().flat_map(|dir| Path::new(dir).canonicalize()).collect();
        let paths = Paths {
            working_dir: std::env::current_dir().unwrap_or(PathBuf::from("/")),
            library_dirs,
        };
        Ok(Self { options, paths, compiler, programs: Vec::new() })
    }

    /// The kinds are those of the runtime's `Question`.
    fn answer(
        &mut self,
        kind: u64,
        request: &mut Request<impl Read>,
        answer: &mut Answer,
    ) -> Result<(), Refusal> {
        if kind == 0 {
            return self.load(request, answer);
        }
        let (program, id) =
            (&self.programs[request.number()? as usize], request.number()? as usize);
        match kind {
            1 => answers::describe_kernel(
                answer,
                program,
                id,
                &Reach::of(program, id, self.options)?,
            ),
            2 | 3 => {
                let reach = Reach::of(program, id, self.options)?;
                let translation = translate(program, &reach, self.options, &self.paths)?;
                let (library, time) =
                    self.compiler.library(&translation, self.options, kind == 3)?;
                answer.bytes(cubuild_os::path_text(library)).number(time.as_micros());
            }
            _ => {
                let lines = lines_of(program, &self.paths);
                answer.list(lines, |answer, (path, number)| answer.bytes(path).number(number));
            }
        }
        Ok(())
    }

    /// Reads a module from the images of its sources. A device link may have taken in libraries that have no PTX for this device.
    fn load(
        &mut self,
        request: &mut Request<impl Read>,
        answer: &mut Answer,
    ) -> Result<(), Refusal> {
        let device = request.number()? as u16;
        let images =
            (0..request.number()?).map(|_| request.bytes()).collect::<io::Result<Vec<_>>>()?;
        let mut texts =
            Vec::from_iter(images.iter().filter_map(|image| answers::best_ptx(image, device)));
        if texts.iter().any(|(arch, _)| arch.number() <= device) {
            texts.retain(|(arch, _)| arch.number() <= device);
        }
        let arch = texts.iter().map(|(arch, _)| *arch).max().ok_or(Refusal::NoPtx)?;
        let program = Program::read(texts.into_iter().map(|(_, text)| &*text.leak()))?;
        answer
            .number(self.programs.len())
            .number(arch.number())
            .number(arch.variant() == Variant::Specific);
        answers::describe_module(answer, &program);
        self.programs.push(program);
        Ok(())
    }
}

fn text(request: &mut Request<impl Read>) -> io::Result<String> {
    String::from_utf8(request.bytes()?).map_err(io::Error::other)
}

fn texts(request: &mut Request<impl Read>) -> io::Result<Vec<String>> {
    (0..request.number()?).map(|_| text(request)).collect()
}
