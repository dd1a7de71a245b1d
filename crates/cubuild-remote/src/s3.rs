//! A remote cache in a bucket of Amazon's S3, or of any server that speaks its protocol.

use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action};

use crate::client::Client;
use crate::server::{Failure, Operation, Server};

/// How long a signed URL is good. It is used at once, but the two clocks may differ.
const SIGNED_FOR: Duration = Duration::from_secs(15 * 60);

/// The error codes of S3 that have a known cure. No other word of a reply is ever shown.
const CURES: [(&str, &str); 9] = [
    ("NoSuchBucket", "create the bucket"),
    ("InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"),
    ("SignatureDoesNotMatch", "check AWS_SECRET_ACCESS_KEY"),
    ("ExpiredToken", "renew AWS_SESSION_TOKEN"),
    ("InvalidToken", "check AWS_SESSION_TOKEN"),
    ("PermanentRedirect", "set AWS_REGION to the bucket's region"),
    ("AuthorizationQueryParametersError", "set AWS_REGION to the bucket's region"),
    ("PathStyleRequestNotAllowed", "set AWS_S3_ADDRESSING_STYLE to `virtual`"),
    ("AccessDenied", "reading needs s3:GetObject and s3:ListBucket, and writing s3:PutObject"),
];

/// Where the clocks differ too much, the code is `AccessDenied`, and only the message tells why.
const CLOCK_MESSAGES: [&str; 2] = ["Request has expired", "Request is not yet valid"];

pub(crate) struct S3 {
    pub(crate) client: Client,
    pub(crate) bucket: Bucket,
    /// What stands before each name. It is empty, or ends with a slash.
    pub(crate) prefix: String,
    /// Without them, requests are not signed, which a public bucket allows.
    pub(crate) credentials: Option<Credentials>,
}

impl Server for S3 {
    fn request(&self, operation: Operation<'_>, name: &str) -> Result<Option<Vec<u8>>, Failure> {
        let (object, credentials) = (format!("{}{name}", self.prefix), self.credentials.as_ref());
        let url = match operation {
            Operation::Get(_) => self.bucket.get_object(credentials, &object).sign(SIGNED_FOR),
            Operation::Head => self.bucket.head_object(credentials, &object).sign(SIGNED_FOR),
            Operation::Put(_) => self.bucket.put_object(credentials, &object).sign(SIGNED_FOR),
        };
        let reply = self.client.send(operation, url.as_str(), None)?;
        // The reply to HEAD has no body, so it cannot say `SlowDown`.
        if matches!(operation, Operation::Head) && reply.status.as_u16() == 503 {
            let text = format!("answered a look-up with {}", reply.status);
            return Err(Failure::Busy { text, retry_after: None });
        }
        if reply.status.is_success() {
            return Ok(Some(reply.body));
        }
        match known_refusal(&String::from_utf8_lossy(&reply.body)) {
            Some(text) => Err(Failure::Refused(text)),
            None => reply.into_body(operation, ""),
        }
    }
}

/// The text for an error reply whose cure is known.
fn known_refusal(body: &str) -> Option<String> {
    let (code, cure) = CURES.iter().find(|(code, _)| body.contains(&format!("<Code>{code}<")))?;
    if CLOCK_MESSAGES.iter().any(|message| body.contains(&format!("<Message>{message}<"))) {
        return Some(format!("answered {code}; set this machine's clock to the right time"));
    }
    Some(format!("answered {code}; {cure}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wrong_clock_is_told_from_a_missing_permission() {
        for (message, cure) in [("Request has expired", "clock"), ("Access Denied", "s3:GetObject")]
        {
            let body = format!("<Code>AccessDenied</Code><Message>{message}</Message>");
            assert!(super::known_refusal(&body).unwrap().contains(cure), "{message}");
        }
    }
}
