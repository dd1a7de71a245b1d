//! A remote cache on an HTTP server: plain GET and PUT below one address.
//!
//! All files lie directly below it, since nginx makes no folder for a PUT unless it is told to.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ureq::http::StatusCode;

use crate::client::{Client, Reply};
use crate::server::{Failure, Operation, Server};

pub(crate) struct Http {
    client: Client,
    /// The address without credentials, and without a slash at its end.
    base: String,
    authorization: Option<String>,
    /// Whether the server is bazel-remote, which takes names only below `ac/` and `cas/`.
    wants_folder: AtomicBool,
}

impl Http {
    pub(crate) fn new(client: Client, base: String, authorization: Option<String>) -> Self {
        Self { client, base, authorization, wants_folder: AtomicBool::new(false) }
    }

    /// bazel-remote answers 400 to every other name, so readers and writers all end up in `ac/`.
    fn reply(&self, operation: Operation<'_>, name: &str) -> Result<Reply, Failure> {
        let send = |folder: &str| {
            let url = format!("{}/{folder}{name}", self.base);
            self.client.send(operation, &url, self.authorization.as_deref())
        };
        if !self.wants_folder.load(Relaxed) {
            let reply = send("")?;
            if reply.status != StatusCode::BAD_REQUEST {
                return Ok(reply);
            }
        }
        let reply = send("ac/")?;
        self.wants_folder.store(reply.status != StatusCode::BAD_REQUEST, Relaxed);
        Ok(reply)
    }
}

impl Server for Http {
    fn request(&self, operation: Operation<'_>, name: &str) -> Result<Option<Vec<u8>>, Failure> {
        let reply = self.reply(operation, name)?;
        let advice = match (reply.status.as_u16(), operation) {
            // A server need not know HEAD. It then gets the file again.
            (_, Operation::Head) => return Ok(reply.status.is_success().then(Vec::new)),
            (300..=399, _) => "; redirects are not followed, so give the final address",
            (401 | 403, _) => "; check the password in its address, or CUBUILD_REMOTE_TOKEN",
            (405 | 501, Operation::Put(_)) => "; allow PUT there, or unset CUBUILD_REMOTE_WRITE",
            (404 | 409 | 500, Operation::Put(_)) => "; its folder must exist and be writable",
            _ => "",
        };
        reply.into_body(operation, advice)
    }
}
