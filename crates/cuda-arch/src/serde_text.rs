//! Types that users write as text are stored as that text, so that reading one checks it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::arch::Arch;
use crate::request::Request;
use crate::standard::Standard;
use crate::supports::Supports;
use crate::version::{Version, VersionReq};

macro_rules! stored_as_text {
    ($($type:ty: $parse:expr;)*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
            }
        }
    )*};
}

stored_as_text! {
    Arch: str::parse::<Arch>;
    Request: str::parse::<Request>;
    Supports: str::parse::<Supports>;
    Version: str::parse::<Version>;
    VersionReq: str::parse::<VersionReq>;
    Standard: |text: &str| if text.contains("++") { Standard::cxx(text) } else { Standard::c(text) };
}
