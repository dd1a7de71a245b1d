//! The host half of a split compile.

use nvcc_phases::{Host, Preprocessed};

use super::phase::Keys;
use super::{Halt, Split};

/// The host half after its front end has run, or has been put off.
pub(super) struct Front<'a> {
    host: &'a Host,
    text: Preprocessed,
    keys: Keys,
    put_off: bool,
}

impl Split<'_> {
    /// cudafe++ writes line markers, so its output serves only for the very same text. But if it
    /// has passed the same code in silence before, the host compile may be a hit that needs none.
    pub(super) fn host_front<'a>(&self, host: &'a Host) -> Result<Front<'a>, Halt> {
        let text = self.preprocess_host(&host.preprocess)?;
        let keys = self.keys(&[&host.front_end], &[&text], &[]);
        let cache = self.job.cache().filter(|_| self.use_cache);
        let put_off = cache.zip(keys.loose).is_some_and(|(cache, key)| cache.get(key).is_some());
        let front = Front { host, text, keys, put_off };
        if !put_off {
            self.front_end(&front)?;
        }
        Ok(front)
    }

    fn front_end(&self, front: &Front<'_>) -> Result<(), Halt> {
        let (phase, exact) = (&front.host.front_end, Keys { loose: None, ..front.keys });
        if self.restore(phase, exact) {
            return Ok(());
        }
        let output = self.execute(phase)?;
        self.store(phase, exact, &output);
        if let Some((cache, key)) =
            self.job.cache().zip(front.keys.loose).filter(|_| output.is_empty() && self.use_cache)
        {
            cache.put(key, &[b"silent"]);
        }
        Ok(())
    }

    pub(super) fn host_compile(&self, front: &Front<'_>) -> Result<(), Halt> {
        let host = front.host;
        let stub = self.read(&host.stub)?;
        self.write(&host.included_stub, &stub)?;
        let stub = Preprocessed::read(&stub);
        let fatbin = self.digest(&host.fatbin)?;
        let keys = self.keys(&[&host.front_end, &host.compile], &[&front.text, &stub], &[fatbin]);
        // The assembler reads such files at this point, and no key has them.
        let cacheable = !front.text.embeds;
        if cacheable && self.restore(&host.compile, keys) {
            return Ok(());
        }
        if front.put_off {
            self.front_end(front)?;
        }
        let output = self.execute(&host.compile)?;
        if cacheable {
            self.store(&host.compile, keys, &output);
        }
        Ok(())
    }
}
