//! Servers that are slow, silent, strict or lying. None may fail a build, or warn twice.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use cubuild_tests::{Sandbox, WebRequest, WebServer, reply, tools, wait_for};

use super::fake::stay_silent;
use super::{ADDRESS, TIMEOUT, WRITE, assert_not_stored, run_c, user, user_of_c, warned};

type Answer = fn(&WebRequest, &mut TcpStream) -> io::Result<()>;

const TOKEN: &str = "t0k3n";

#[test]
fn any_wrong_answer_costs_one_warning_and_shows_no_credential() {
    let answers: [(Answer, &str); 6] = [
        (|_, stream| reply(stream, 200, b"<html>Please sign in</html>"), "a damaged entry"),
        (|request, stream| reply(stream, 503, request.headers["authorization"].as_bytes()), "503"),
        (
            |request, stream| writeln!(stream, "{}\r\n\r", request.headers["authorization"]),
            "not HTTP",
        ),
        (|_, _| Ok(()), "cannot be reached"),
        (
            |_, stream| write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"),
            "cannot be reached",
        ),
        (
            |_, stream| {
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 1_u64 << 50)?;
                io::copy(&mut io::repeat(b'*'), stream).map(drop)
            },
            "a damaged entry",
        ),
    ];
    for (answer, words) in answers {
        let user = user_of_c(&WebServer::start(answer).url).with("CUBUILD_REMOTE_TOKEN", TOKEN);
        warned(run_c(&user.with(WRITE, "1"), 0), words).lacks(TOKEN);
        assert_not_stored(&user, TOKEN);
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = WebServer::start(|_, stream| reply(stream, 404, b""));
    let head =
        format!("HTTP/1.1 307 X\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n", elsewhere.url);
    let server = WebServer::start(move |_, stream| stream.write_all(head.as_bytes()));
    warned(run_c(&user_of_c(&server.url), 0), "redirects are not followed");
    assert!(elsewhere.take_requests().is_empty());
}

#[test]
fn a_server_that_drips_or_takes_no_upload_is_given_up() {
    let drip: Answer = |_, stream| {
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")?;
        loop {
            stream.write_all(b"*")?;
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    let deaf: Answer = |request, stream| match request.method.as_str() {
        "PUT" => stay_silent(stream),
        _ => reply(stream, 404, b""),
    };
    for answer in [drip, deaf] {
        let user = user_of_c(&WebServer::start(answer).url).with(TIMEOUT, "1").with(WRITE, "1");
        warned(run_c(&user, 0), "is left alone");
    }
}

#[test]
fn a_server_that_is_always_just_in_time_is_given_up() {
    let server = WebServer::start(|_, stream| {
        std::thread::sleep(Duration::from_millis(600));
        reply(stream, 404, b"")
    });
    let user = user_of_c(&server.url).with(TIMEOUT, "1");
    (0..30).for_each(|index| user.write_now(&format!("f{index}.c"), format!("int f{index};\n")));
    warned(user.cubuild("run -j1").status(6), "is left alone");
    assert!(server.take_requests().len() < 20);
}

#[test]
fn many_launches_wait_once_and_warn_once_and_doctor_ends_the_pause() {
    let server = WebServer::start(|_, stream| stay_silent(stream));
    let user = user(&server.url, "", &[("k.cu", "__global__ void k() {}\n")]).with(TIMEOUT, "1");
    let user = user.with_path(tools::cuda13().join("bin")).with(WRITE, "1");
    let launch = |n: u32| user.cubuild(&format!("launch nvcc -DN={n} -c k.cu -o k.o")).ok();
    warned(launch(1), "did not answer within 1s");
    assert_eq!(server.take_requests().len(), 1);
    assert_eq!([launch(2).text, launch(3).text], ["", ""]);

    // A whole build does not wait either, but it says why it has no remote cache.
    let same_user = user_of_c(&server.url).with("CUBUILD_CACHE_DIR", user.outside("cache"));
    warned(run_c(&same_user, 0), "until `cubuild doctor` has run");
    assert!(server.take_requests().is_empty());
    user.cubuild("doctor").status(1).has("did not answer within 1s");
    assert_eq!(server.take_requests().len(), 1);
}

#[test]
fn an_interrupt_ends_the_wait() {
    let server = WebServer::start(|_, stream| stay_silent(stream));
    let user = user_of_c(&server.url);
    let mut build = user.cubuild_command("build").stderr(Stdio::null()).spawn().unwrap();
    wait_for("a look-up", || !server.take_requests().is_empty());
    user.sh(&format!("kill -INT {}", build.id())).ok();
    wait_for("the end of the build", || cubuild_tests::has_ended(&build.id().to_string()));
    assert!(!build.wait().unwrap().success());
}

#[test]
fn damaged_files_are_misses_and_a_writer_mends_them() {
    let share = Sandbox::named("share");
    let new_user = || user_of_c(share.root.to_str().unwrap());
    run_c(&new_user().with(WRITE, "1"), 0);
    for damage in [
        "printf XXXX | dd of=$file bs=1 seek=60 conv=notrunc",
        "truncate -s 50 $file",
        "cp $file ../next; cp ../last $file; mv ../next ../last",
    ] {
        share.sh(&format!("echo > ../last; for file in *; do {damage}; done")).ok();
        warned(run_c(&new_user().with(WRITE, "1"), 0), "a damaged entry");
        run_c(&new_user(), 3).lacks("the remote cache");
    }
    share.sh("for file in *; do rm $file; mkfifo $file; done").ok();
    run_c(&new_user(), 0).lacks("the remote cache");
}

/// Whether `message` is Bazel's `ActionResult` with just the field `stdout_raw`.
fn is_action_result(message: &[u8]) -> bool {
    let Some(field) = message.strip_prefix(&[0x2a]) else { return false };
    let digits = field.iter().take_while(|byte| **byte >= 0x80).count() + 1;
    let value = |(place, digit): (usize, &u8)| usize::from(digit & 0x7f) << (7 * place);
    field.len() == digits + field[..digits].iter().enumerate().map(value).sum::<usize>()
}

/// The fake has bazel-remote's rules for names and for `ac/`, and adds the same field to each entry.
#[test]
fn the_rules_of_bazel_remote_are_kept_with_either_address() {
    let files = Mutex::new(BTreeMap::<String, Vec<u8>>::new());
    let server = WebServer::start(move |request, stream| {
        let is_hash = |name: &&str| {
            name.len() == 64 && name.bytes().all(|byte| b"0123456789abcdef".contains(&byte))
        };
        let name = request.path.rsplit_once("/ac/").map(|(_, name)| name).filter(is_hash);
        let mut files = files.lock().unwrap();
        match (request.method.as_str(), name) {
            _ if request.headers["authorization"] != "Bearer t0k3n" => reply(stream, 401, b""),
            ("PUT", Some(name)) if is_action_result(&request.body) => {
                files.insert(name.to_owned(), [&request.body[..], b"\x4a\x05\x0a\x03::1"].concat());
                reply(stream, 200, b"")
            }
            ("GET", Some(name)) => match files.get(name) {
                Some(bytes) => reply(stream, 200, bytes),
                None => reply(stream, 404, b"Not found"),
            },
            _ => reply(stream, 400, b""),
        }
    });
    let new_user = |path: &str| {
        user_of_c(&format!("{}{path}", server.url)).with("CUBUILD_REMOTE_TOKEN", TOKEN)
    };
    run_c(&new_user("").with(WRITE, "1"), 0).lacks("the remote cache");
    server.take_requests();
    run_c(&new_user("/ac"), 3).lacks("the remote cache");
    let requests = server.take_requests();
    assert!(requests.len() == 9 && requests.iter().all(|request| request.method == "GET"));
}

#[test]
fn a_wrong_address_is_an_error_that_does_not_repeat_it() {
    let user = user_of_c("ci:s3cr3t@cache");
    user.cubuild("build").status(2).has(ADDRESS).has("absolute path").lacks("s3cr3t");
    user.cubuild("run --no-cache").status(6);
}
