//! A real nginx and a real S3 server. Each listens on loopback only, and ends with its test.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};

use cubuild_tests::{Sandbox, tools, wait_for};

/// The password of nginx's user `ci`, and the secret of each S3 key.
pub(super) const SECRET: &str = "s3cr3t/p@ss";

/// `/open` has nginx's defaults: it makes no folders, and takes 1 MiB. The rest is as in the manual.
const NGINX: &str = "
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:PLAIN;
        listen 127.0.0.1:SECURE ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.key;
        root files;
        location /open/ { dav_methods PUT; }
        location /small/ { dav_methods PUT; client_max_body_size 100k; }
        location /cubuild/ {
            dav_methods PUT;
            limit_except GET {
                auth_basic cubuild;
                auth_basic_user_file writers;
            }
        }
    }
}";

const CERTIFICATES: &str = "set -e
new='req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
openssl $new -subj /CN=authority -keyout authority.key -out authority.pem
openssl $new -subj /CN=server -keyout server.key -out server.pem -CA authority.pem \
    -CAkey authority.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

/// A server's process and its directory.
pub(super) struct Server {
    pub(super) home: Sandbox,
    pub(super) process: Child,
    /// The ports that it listens on. The first is for plain HTTP.
    pub(super) ports: Vec<u16>,
}

impl Server {
    /// Its second port is for HTTPS, with a certificate from `authority.pem`.
    pub(super) fn nginx() -> Self {
        let (home, ports) = (Sandbox::named("nginx"), free_ports(2));
        let [plain, secure] = [0, 1].map(|index| ports[index].to_string());
        home.write("nginx.conf", NGINX.replace("PLAIN", &plain).replace("SECURE", &secure));
        home.write("writers", format!("ci:{{PLAIN}}{SECRET}\n"));
        tools::program("openssl");
        home.sh(&format!("{CERTIFICATES}\nmkdir -p files/open files/small files/cubuild")).ok();
        let mut command = home.command(tools::nginx());
        command.arg("-p").arg(&home.root).args(["-c", "nginx.conf", "-e", "stderr"]);
        Self::start(home, command, ports)
    }

    /// It has the bucket `team`. The key `writer` may write to it, and `reader` only read.
    pub(super) fn seaweedfs() -> Self {
        let (home, ports) = (Sandbox::named("s3"), free_ports(8));
        let identity = |name: &str, actions: &[&str]| {
            let credentials = [serde_json::json!({ "accessKey": name, "secretKey": SECRET })];
            serde_json::json!({ "name": name, "credentials": credentials, "actions": actions })
        };
        let identities =
            [identity("writer", &["Read", "List", "Write"]), identity("reader", &["Read", "List"])];
        home.write("s3.json", serde_json::json!({ "identities": identities }).to_string());
        let options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
            -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0 \
            -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock \
            -s3.port.iceberg=0";
        let mut command = home.command(tools::seaweedfs());
        command.args(options.split(' '));
        for (service, pair) in ["s3", "master", "volume", "filer"].iter().zip(ports.chunks(2)) {
            command.arg(format!("-{service}.port={}", pair[0]));
            command.arg(format!("-{service}.port.grpc={}", pair[1]));
        }
        let master = format!("127.0.0.1:{}.{}", ports[2], ports[3]);
        let server = Self::start(home, command, ports);
        let shell = format!("'{}' shell -master={master}", tools::seaweedfs().display());
        server
            .home
            .sh(&format!("echo s3.bucket.create -name team | {shell}"))
            .has("created bucket");
        server
    }

    fn start(home: Sandbox, mut command: Command, ports: Vec<u16>) -> Self {
        let log = File::create(home.path("server.log")).unwrap();
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let server = Self { home, process, ports };
        let listens = |port: &u16| TcpStream::connect(("127.0.0.1", *port)).is_ok();
        wait_for("the start of the server", || {
            let has_ended = cubuild_tests::has_ended(&server.process.id().to_string());
            assert!(!has_ended, "{}", server.home.read("server.log"));
            server.ports.iter().all(listens)
        });
        server
    }

    /// Its plain address, followed by `path`.
    pub(super) fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.ports[0])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
        // SeaweedFS puts a socket for some of its ports here, whatever it is told.
        for (service, port) in
            ["s3", "master", "volume", "filer"].iter().zip(self.ports.iter().skip(1).step_by(2))
        {
            drop(std::fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{port}.sock")));
        }
    }
}

/// Ports below those that the system hands out, so that none is taken before its server starts.
fn free_ports(count: usize) -> Vec<u16> {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 200) as u16 * 100;
    let ports = std::iter::repeat_with(|| first + TRIED.fetch_add(1, Ordering::Relaxed));
    ports.filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).take(count).collect()
}
