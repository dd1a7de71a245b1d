//! Servers that limit their clients' rate, and writers that get in each other's way.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::time::{Duration, Instant};

use cubuild_tests::{Sandbox, WebServer, reply};

use super::fake::Files;
use super::{TIMEOUT, WRITE, run_c, user, user_of_c, warned};

fn user_of_s3(server: &WebServer) -> Sandbox {
    user_of_c("s3://team").with("AWS_ENDPOINT_URL", &server.url)
}

fn come_back_in(seconds: u32, stream: &mut TcpStream) -> io::Result<()> {
    let headers = format!("Retry-After: {seconds}\r\nConnection: close\r\nContent-Length: 0");
    write!(stream, "HTTP/1.1 429 X\r\n{headers}\r\n\r\n")
}

#[test]
fn a_build_writes_no_object_twice() {
    let files = Files::default();
    let server = WebServer::start(move |request, stream| {
        // Uploads that take a while overlap.
        std::thread::sleep(Duration::from_millis(if request.method == "PUT" { 100 } else { 0 }));
        files.answer(request, stream)
    });
    let manifest = "[project]\narchitectures = '80-real 86-real 89-real'\n\
        [target.lib]\nkind = 'static'\nsources = 'k.cu'\n";
    let writer = user(&server.url, manifest, &[("k.cu", "__global__ void k() {}\n")]);
    writer.with(WRITE, "1").cubuild("build").ok().lacks("the remote cache");
    let requests = server.take_requests().into_iter().filter(|request| request.method == "PUT");
    let mut written: Vec<String> = requests.map(|request| request.path).collect();
    written.sort();
    assert!(
        written.len() > 10 && written.windows(2).all(|pair| pair[0] != pair[1]),
        "{written:#?}"
    );
}

#[test]
fn requests_that_a_busy_server_turns_away_are_sent_again() {
    let (files, tries) = (Files::default(), Mutex::new(BTreeMap::new()));
    let (first_upload, was_early) = (Mutex::new(None), Arc::new(AtomicUsize::new(0)));
    let early = was_early.clone();
    let server = WebServer::start(move |request, stream| {
        let key = (request.method.clone(), request.name().to_owned());
        let count = *tries.lock().unwrap().entry(key).and_modify(|count| *count += 1).or_insert(1);
        if request.method == "PUT" {
            let mut first_upload = first_upload.lock().unwrap();
            match &*first_upload {
                None => {
                    *first_upload = Some((request.name().to_owned(), Instant::now()));
                    return come_back_in(2, stream);
                }
                Some((name, time)) if name == request.name() && time.elapsed().as_secs() < 2 => {
                    early.fetch_add(1, Ordering::SeqCst);
                }
                Some(_) => {}
            }
        }
        match (request.method.as_str(), count) {
            ("GET", 1) => reply(stream, 429, b""),
            ("GET", 2) => reply(stream, 503, b"<Error><Code>SlowDown</Code></Error>"),
            ("PUT", 1) => reply(stream, 400, b"<Error><Code>RequestTimeout</Code></Error>"),
            _ => files.answer(request, stream),
        }
    });
    run_c(&user_of_s3(&server).with(WRITE, "1"), 0).lacks("the remote cache");
    run_c(&user_of_s3(&server), 3).lacks("the remote cache");
    assert_eq!(was_early.load(Ordering::SeqCst), 0);
}

#[test]
fn uploads_that_a_server_never_takes_are_counted_and_cost_one_wait() {
    let server = WebServer::start(|request, stream| match request.method.as_str() {
        "PUT" => come_back_in(3600, stream),
        _ => reply(stream, 404, b""),
    });
    let writer = user_of_s3(&server).with(WRITE, "1");
    warned(run_c(&writer, 0), "429 Too Many Requests").has("3 results were not uploaded");

    // Other processes heed the server too, and each build under `exec` hears of its own losses.
    server.take_requests();
    for number in [1, 2] {
        let run = writer.cubuild(&format!("exec -- gcc -DN={number} -c a.c")).ok();
        warned(run, "gets no upload").has("1 result was not uploaded");
    }
    let requests = server.take_requests();
    assert!(!requests.is_empty() && requests.iter().all(|request| request.method == "GET"));
}

#[test]
fn a_server_that_stays_busy_holds_up_a_build_for_one_timeout() {
    let server = WebServer::start(|_, stream| reply(stream, 429, b""));
    let reader = user_of_c(&server.url).with(TIMEOUT, "1");
    warned(run_c(&reader, 0), &server.url);
    assert!((2..20).contains(&server.take_requests().len()));
}

#[test]
fn two_writers_that_change_one_list_at_once_both_end_up_in_it() {
    let (files, both, list) = (Files::default(), Barrier::new(2), Mutex::new(None));
    let writes = AtomicUsize::new(0);
    let server = WebServer::start(move |request, stream| {
        // The first request of a build is for the list. Neither writer's change gets in before both have read it.
        let is_list = *list.lock().unwrap().get_or_insert(request.path.clone()) == request.path;
        if is_list && request.method == "PUT" && writes.fetch_add(1, Ordering::SeqCst) < 2 {
            both.wait();
            std::thread::sleep(Duration::from_millis(300));
        }
        files.answer(request, stream)
    });
    let with_header = |value: &str| {
        let manifest = "[project]\nname = 'p'\n[target.lib]\nkind = 'static'\nsources = 'n.c'\n";
        user(&server.url, manifest, &[("n.c", "int n =\n#include \"n.h\"\n;\n"), ("n.h", value)])
    };
    std::thread::scope(|scope| {
        for value in ["1", "2"] {
            let writer = with_header(value).with(WRITE, "1");
            scope.spawn(move || drop(writer.cubuild("build").ok().lacks("the remote cache")));
        }
    });
    for value in ["1", "2"] {
        with_header(value).cubuild("build").ok().has("(from the cache)");
    }
}
