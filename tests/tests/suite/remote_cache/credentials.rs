//! The remote cache's credentials reach its server, and no program that cubuild starts.

use cubuild_tests::{Background, Sandbox, WebServer, reply};

use super::fake::Files;
use super::{ADDRESS, WRITE, assert_not_stored, user};

const SECRET: &str = "s3cr3t";

/// The programs that write their variables to `../seen` run as a command, a test, a compiler and git.
const MANIFEST: &str = r#"
[project]
name = 'p'
[dependency.lib]
git = '../lib'
rev = 'main'
[command.info]
run = ['sh', 'note.sh', 'command', '${env.CUBUILD_REMOTE_TOKEN:-}', '${env.CUBUILD_REMOTE_CACHE}', '${env.AWS_SESSION_TOKEN:-}']
stdout = 'info.h'
[target.app]
kind = 'executable'
sources = 'main.c'
deps = 'info'
test = true
"#;

/// A user for each way of giving credentials, each with a server that takes no request without them.
fn users() -> Vec<(WebServer, Sandbox)> {
    let with_server = |sign_in: &dyn Fn(Sandbox, &str) -> Sandbox| {
        let files = Files::default();
        let server = WebServer::start(move |request, stream| {
            let header = request.headers.get("authorization").map_or("", String::as_str);
            // The second is `ci:s3cr3t` in Base64.
            let is_known = ["Bearer s3cr3t", "Basic Y2k6czNjcjN0"].contains(&header)
                || request.path.contains("X-Amz-Security-Token=s3cr3t");
            if is_known { files.answer(request, stream) } else { reply(stream, 401, b"") }
        });
        let sources = [
            ("note.sh", "{ echo \"ran as $1\"; env; } >> ../seen; echo \"// $*\"\n"),
            (
                "main.c",
                "#include <stdlib.h>\nint main() { return system(\"sh note.sh program\"); }\n",
            ),
        ];
        let user = sign_in(user(&server.url, MANIFEST, &sources).with(WRITE, "1"), &server.url);
        let commit = "git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m a";
        user.sh(&format!("git init -q -b main ../lib && cd ../lib && {commit}")).ok();
        (server, user)
    };
    vec![
        with_server(&|user, _| user.with("CUBUILD_REMOTE_TOKEN", SECRET)),
        with_server(&|user, url| user.with(ADDRESS, url.replace("//", "//ci:s3cr3t@"))),
        with_server(&|user, url| {
            let keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
            let user = user.with(ADDRESS, "s3://team").with("AWS_ENDPOINT_URL", url);
            keys.iter().fold(user, |user, name| user.with(name, SECRET))
        }),
    ]
}

#[track_caller]
fn assert_uploaded(server: &WebServer) {
    assert!(server.take_requests().iter().any(|request| request.method == "PUT"));
}

#[test]
fn no_child_manifest_or_generated_file_gets_them() {
    for (server, user) in users() {
        for tool in ["git", "as"] {
            let note = format!("(cd '{}' && sh note.sh {tool} > /dev/null)", user.root.display());
            user.script(&format!("../bin/{tool}"), &format!("{note}\nexec /usr/bin/{tool} \"$@\""));
        }
        let watched = user.with_path(user.outside("bin"));
        for command in ["run", "test --message-format json", "plan", "test --backend make"] {
            watched.cubuild(command).ok().lacks("the remote cache").lacks(SECRET);
        }
        assert_uploaded(&server);
        let seen = user.read("../seen");
        for role in ["git", "as", "command", "program"] {
            assert!(seen.contains(&format!("ran as {role}\n")), "{role}");
        }
        assert!(!seen.contains("CUBUILD_REMOTE_CREDENTIALS"));
        assert_not_stored(&user, SECRET);
    }
}

#[test]
fn the_cubuild_below_ninja_exec_and_watch_still_gets_them() {
    let program = cubuild_tests::program().display();
    for (server, user) in users() {
        let build = format!("build --backend ninja --launcher '{program} launch'");
        user.cubuild(&build).ok().lacks("the remote cache");
        assert_uploaded(&server);

        user.write("other.c", "int other;\n");
        let line = "printenv AWS_SESSION_TOKEN; env | grep -v ^AWS_ >> ../seen; gcc -c other.c";
        let run = user.cubuild(&format!("exec -- sh -c '{line}'")).ok().lacks("the remote cache");
        assert_eq!(run.stdout.trim(), user.env.get("AWS_SESSION_TOKEN").unwrap_or_default());
        assert_uploaded(&server);

        let watch = user.with("CUBUILD_KEEP_WARM", "0").cubuild_command("watch");
        let printed = Background::start(watch).until("waiting for a change");
        assert!(!printed.contains("the remote cache"), "{printed}");
        assert_uploaded(&server);
        assert_not_stored(&user, SECRET);
    }
}
