//! The remote cache that the user's variables name, or the notice that this program cannot use one.

use std::path::Path;
use std::sync::Arc;

use backend_direct::RemoteStore;
use cuda_model::Environment;

use crate::error::{Error, RequestError};

/// The remote cache, if `env` names one. It needs the local cache to keep what arrives.
pub(crate) fn store(env: &Environment) -> Result<Option<Arc<dyn RemoteStore>>, Error> {
    let env = &env.revealed();
    if env.get_os("CUBUILD_REMOTE_CACHE").is_none() {
        return Ok(None);
    }
    let need = "CUBUILD_REMOTE_CACHE needs a local cache too";
    open(env, &cuda_toolchain::cache_dir(env).ok_or(RequestError::NoCacheDir { need })?)
}

#[cfg(feature = "remote")]
fn open(env: &Environment, cache_dir: &Path) -> Result<Option<Arc<dyn RemoteStore>>, Error> {
    let cache = cubuild_remote::RemoteCache::from_env(env, cache_dir);
    let cache = cache.map_err(|error| RequestError::RemoteCache { reason: error.to_string() })?;
    Ok(cache.map(|cache| Arc::new(cache) as _))
}

#[cfg(not(feature = "remote"))]
fn open(_: &Environment, _: &Path) -> Result<Option<Arc<dyn RemoteStore>>, Error> {
    Ok(Some(Arc::new(without_feature::LeftOut)))
}

#[cfg(not(feature = "remote"))]
mod without_feature {
    use std::time::Duration;

    use backend_direct::{RemoteStore, Repetition, Unavailable};
    use cubuild_os::Digest;
    use cuda_model::Cancel;

    /// A remote cache that is never available, and says why after each build.
    #[derive(Debug)]
    pub(super) struct LeftOut;

    impl RemoteStore for LeftOut {
        fn get(&self, _: Digest, _: usize, _: &Cancel) -> Result<Option<Vec<u8>>, Unavailable> {
            Err(Unavailable)
        }

        fn has(&self, _: Digest, _: &[u8], _: &Cancel) -> bool {
            false
        }

        fn put(&self, _: Digest, _: &[u8], _: &Cancel) -> Result<(), Unavailable> {
            Err(Unavailable)
        }

        fn upload_wait(&self) -> Option<Duration> {
            None
        }

        fn count_hit(&self) {}

        fn report(&self, _: &str) {}

        fn take_warning(&self, _: Repetition) -> Option<String> {
            let text = "CUBUILD_REMOTE_CACHE is set, but the remote cache is not used; turn on the feature `remote` of the crate cubuild";
            Some(text.to_owned())
        }
    }
}
