//! `cluster`: a real sccache-dist scheduler and two servers on loopback, one of which is stopped midway.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use cubuild_tests::{Run, Sandbox, device_code, tools};

use crate::Outcome;

const FILES: usize = 4;

/// Ends with the task, however that ends.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

pub(crate) fn run() -> Outcome {
    let project = Sandbox::new(
        "[target.k]\nkind = 'shared'\nsources = '*.cu'\narchitectures = '80-real;90'\n",
        &[],
    );
    cubuild_tests::use_release_build();
    (0..FILES).for_each(|index| {
        project.write(
            &format!("k{index}.cu"),
            format!("__global__ void k{index}(int *p) {{ *p = __CUDA_ARCH_LIST__ + {index}; }}\n"),
        )
    });
    let (sccache, top) =
        (tools::program("sccache"), project.outside("cluster").display().to_string());
    let project = project
        .with("SCCACHE_CONF", format!("{top}/client.toml"))
        .with("SCCACHE_DIR", format!("{top}/cache"));
    let project = project
        .with("SCCACHE_SERVER_UDS", format!("{top}/socket"))
        .with("SCCACHE_IDLE_TIMEOUT", "60");

    let start = |role: &str, name: &str, config: String| {
        project.write(&format!("{top}/{name}.toml"), config);
        let log = File::create(format!("{top}/{name}.log")).map_err(|error| error.to_string())?;
        let mut daemon = project.command(tools::program("sccache-dist"));
        daemon
            .args([role, "--config", &format!("{top}/{name}.toml")])
            .env("SCCACHE_NO_DAEMON", "1")
            .env("SCCACHE_LOG", "debug");
        daemon
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .map(Daemon)
            .map_err(|error| error.to_string())
    };
    let (scheduler, token) = (free_address()?, "type = 'token'\ntoken = 'on-loopback'");
    let url = format!("scheduler_url = 'http://{scheduler}'");
    let _scheduler = start(
        "scheduler",
        "scheduler",
        format!("public_addr = '{scheduler}'\n[client_auth]\n{token}\n[server_auth]\n{token}\n"),
    )?;
    let mut servers = Vec::new();
    for name in ["first", "second"] {
        let builder = format!(
            "type = 'overlay'\nbuild_dir = '{top}/{name}-build'\nbwrap_path = '{}'",
            tools::program("bwrap").display()
        );
        let config = format!(
            "cache_dir = '{top}/{name}-tools'\npublic_addr = '{}'\n{url}\n[builder]\n{builder}\n[scheduler_auth]\n{token}\n",
            free_address()?
        );
        servers.push((name, start("server", name, config)?));
    }
    project.write(
        &format!("{top}/client.toml"),
        format!("[dist]\n{url}\ncache_dir = '{top}/client'\n[dist.auth]\n{token}\n"),
    );
    let ask = |order: &str| Run::of(project.command(&sccache).arg(order)).text;
    ask("--start-server");
    wait_for("both servers to join", || ask("--dist-status").contains("\"num_servers\":2"))?;

    let mut build = project
        .cubuild_command(&format!("build --launcher '{}'", sccache.display()))
        .spawn()
        .map(Daemon)
        .map_err(|error| error.to_string())?;
    let working =
        |name: &str| project.read(&format!("{top}/{name}.log")).contains("Performing build");
    wait_for("a remote compile", || servers.iter().any(|(name, _)| working(name)))?;
    let (stopped, daemon) = servers.remove(usize::from(!working("first")));
    drop(daemon);
    let midway = build.0.try_wait().is_ok_and(|status| status.is_none());
    println!("stopped the {stopped} server");
    let succeeded = build.0.wait().is_ok_and(|status| status.success());
    let stats = ask("--stop-server");
    let distributed =
        stats.split_once("Successful distributed compiles").map_or("", |(_, rest)| rest);
    println!("Successful distributed compiles{distributed}");

    project.cubuild("build --no-split --build-dir plain").ok();
    let code = |dir: &str| device_code(&project.path(&format!("{dir}/release/lib/libk.so")));
    match succeeded && midway && distributed.contains("127.0.0.1") && code("build") == code("plain")
    {
        true => {
            println!("phases were compiled remotely, and the library has plain nvcc's device code")
        }
        false => return Err("the build through the cluster is not as it should be".to_owned()),
    }
    Ok(())
}

fn free_address() -> Result<String, String> {
    TcpListener::bind("127.0.0.1:0")
        .and_then(|listener| listener.local_addr())
        .map(|address| address.to_string())
        .map_err(|error| error.to_string())
}

fn wait_for(what: &str, done: impl Fn() -> bool) -> Outcome {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > Duration::from_secs(120) {
            return Err(format!(
                "waited in vain for {what}; sccache-dist's servers need root and overlay mounts"
            ));
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    Ok(())
}
