//! Getting an archive and checking its hash. Nothing of it is unpacked before the hash is right.

mod folder;
pub(crate) mod formats;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use cubuild_remote::{Download, DownloadError};
use sha2::Digest;
use url::Url;

pub(crate) use self::folder::Limits;
use crate::address::Address;
use crate::error::{Error, Key};
use crate::job::Job;
use crate::pin::Sha256;
use crate::request::Progress;

/// These are far above any source tree, and stop an archive that is made to fill the disk.
const LIMITS: Limits = Limits { bytes: 16 << 30, entries: 1_000_000 };
const CHUNK: u64 = 256 << 10;
/// So much of a file's start is enough to tell a web page.
const START: u64 = 512;

/// Where the bytes of an archive come from.
enum Origin {
    File(File),
    Server(Download),
}

/// Returns the tree, which is somewhere in the empty directory `work`.
pub(crate) fn download_and_unpack(
    address: &Address,
    expected: &Sha256,
    work: &Path,
    job: &mut Job<'_>,
) -> Result<PathBuf, Error> {
    // A local file is copied too, so that what is unpacked is what was hashed.
    let mut copy = cubuild_os::scratch_file(work).map_err(Error::io("write in", work))?;
    let actual = Origin::open(address, job)
        .and_then(|origin| receive(origin, &mut copy, work, job))
        .map_err(|error| error.within(Key::Url, &format!("cannot fetch `{address}`")))?;
    if is_web_page(&mut copy).map_err(Error::io("read in", work))? {
        let fix = "give the address of the file itself, and check that it needs no login";
        return Err(Error::at(
            Key::Url,
            format!("`{address}` is a web page, and no archive; {fix}"),
        ));
    }
    if actual != expected.as_str() {
        let message = format!(
            "`{address}` has another SHA-256 than the manifest says; if you trust the file, put its hash there\n  expected: {}\n  actual:   {actual}",
            expected.as_str()
        );
        return Err(Error::at(Key::Sha256, message));
    }
    let tree = formats::unpack(BufReader::new(copy), &work.join("tree"), LIMITS, job.cancel);
    job.check_cancelled()?;
    tree.map_err(|error| Error::at(Key::Url, format!("cannot unpack `{address}`: {error}")))
}

impl Origin {
    fn open(address: &Address, job: &Job<'_>) -> Result<Self, Error> {
        let text = address.with_credentials();
        let unusable = || Error::new("give an `http`, `https` or `file` URL, or a path");
        let path = match Url::parse(text) {
            _ if Path::new(text).is_absolute() => PathBuf::from(text),
            Ok(url) if url.scheme() == "file" => url.to_file_path().map_err(|()| unusable())?,
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                return Download::start(url, job.env, job.cancel).map(Self::Server).map_err(plain);
            }
            _ => return Err(unusable()),
        };
        // Opening a pipe would wait for ever.
        if !path.metadata().map_err(plain)?.is_file() {
            return Err(Error::new("it is not a file; for a directory, use the key `path`"));
        }
        File::open(path).map(Self::File).map_err(plain)
    }

    fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Self::File(file) => {
                let mut chunk = Vec::new();
                let count = file.take(CHUNK).read_to_end(&mut chunk).map_err(plain)?;
                Ok((count > 0).then_some(chunk))
            }
            Self::Server(download) => download.next_chunk().map_err(|error| match error {
                DownloadError::Cancelled => Error::cancelled(),
                other => plain(other),
            }),
        }
    }

    fn total(&self) -> Option<u64> {
        match self {
            Self::File(file) => file.metadata().ok().map(|metadata| metadata.len()),
            Self::Server(download) => download.total(),
        }
    }
}

fn plain(error: impl std::error::Error) -> Error {
    Error::new(error.to_string())
}

/// Writes the archive to `copy`, which is in `work`, and returns its SHA-256.
fn receive(
    mut origin: Origin,
    copy: &mut File,
    work: &Path,
    job: &mut Job<'_>,
) -> Result<String, Error> {
    let (mut hasher, mut bytes) = (sha2::Sha256::new(), 0);
    while let Some(chunk) = origin.next_chunk()? {
        job.check_cancelled()?;
        bytes += chunk.len() as u64;
        let total = origin.total();
        if bytes.max(total.unwrap_or(0)) > LIMITS.bytes {
            return Err(Error::new(format!("it is larger than {} GiB", LIMITS.bytes >> 30)));
        }
        hasher.update(&chunk);
        copy.write_all(&chunk).map_err(Error::io("write in", work))?;
        (job.progress)(Progress::Received { name: job.name.to_owned(), bytes, total });
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A login page or an error page must not look like an archive whose hash merely needs updating.
fn is_web_page(file: &mut File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(START).read_to_end(&mut start)?;
    let text = String::from_utf8_lossy(&start).to_ascii_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    Ok(["<!doctype", "<html", "<head", "<?xml", "<!--"].iter().any(|tag| text.starts_with(tag)))
}
