//! What follows from the one declaration of a setting in `settings.rs`.

use cuda_arch::{Error, Flags, Standard};

use crate::path::FilePath;

/// A key of the manifest that sets something in a `T`, which is `Settings` or `Usage`.
#[derive(Debug)]
pub struct SettingKey<T> {
    /// The key, such as `device-lto`.
    pub name: &'static str,
    /// The setting's documentation, for the schema.
    pub description: &'static str,
    /// How it is written, and how the value is stored.
    pub form: Form<T>,
}

/// How the value of a setting is written, with the function that stores it.
#[derive(Debug)]
pub enum Form<T> {
    /// `true` or `false`.
    Switch(fn(&mut T, bool)),
    /// One string, which is parsed.
    Text(fn(&mut T, &str) -> Result<(), Error>),
    /// A list whose items are joined and parsed as one value.
    Words(fn(&mut T, &str) -> Result<(), Error>),
    /// One of some names.
    Choice {
        /// What the names stand for, for an error message.
        what: &'static str,
        /// The names.
        names: &'static [&'static str],
        /// Stores the value of the name with this index.
        set: fn(&mut T, usize),
    },
    /// Paths, which are relative to their manifest.
    Paths(fn(&mut T) -> &mut Vec<FilePath>),
    /// Strings that are kept as written.
    Texts(fn(&mut T) -> &mut Vec<String>),
    /// Libraries, by name or by path.
    Libraries(fn(&mut T) -> &mut Vec<String>),
    /// Arguments for a tool, which are appended.
    Flags(fn(&mut T, &[String])),
}

/// A type whose values a manifest names.
pub(crate) trait Choice: Sized + 'static {
    const WHAT: &str;
    const NAMES: &[&str];
    /// The value of each name.
    const VALUES: &[Self];
}

/// A value to which each level of a project, and each dependency, adds its own.
pub(crate) trait AddUp {
    fn add_up(&mut self, other: &Self);
}

impl<T: Clone> AddUp for Vec<T> {
    fn add_up(&mut self, other: &Self) {
        self.extend_from_slice(other);
    }
}

impl AddUp for Flags {
    fn add_up(&mut self, other: &Self) {
        self.extend(other);
    }
}

/// Of two minimums, the later standard counts.
impl AddUp for Option<Standard> {
    fn add_up(&mut self, other: &Self) {
        if let Some(other) = *other {
            *self = Some(self.map_or(other, |current| current.at_least(other)));
        }
    }
}

/// Makes `Settings`, its keys and its builder methods. Of such a setting, the narrowest level wins.
macro_rules! declare_settings {
    (@form $field:ident $type:ty, switch) => {
        Form::Switch(|settings, on| settings.$field = Some(on))
    };
    (@form $field:ident $type:ty, words) => {
        Form::Words(|settings, text| text.parse().map(|value| settings.$field = Some(value)))
    };
    (@form $field:ident $type:ty, text $parse:expr) => {
        Form::Text(|settings, text| $parse(text).map(|value| settings.$field = Some(value)))
    };
    (@form $field:ident $type:ty, choice) => {
        Form::Choice {
            what: <$type>::WHAT,
            names: <$type>::NAMES,
            set: |settings, index| settings.$field = Some(<$type>::VALUES[index]),
        }
    };
    (@is whole_target) => { true };
    (@is) => { false };
    (@builders $owner:ty, $($doc:literal $field:ident $type:ty;)*) => {
        impl $owner {$(
            #[doc = $doc]
            #[must_use]
            pub fn $field(mut self, value: $type) -> Self {
                self.settings.$field = Some(value);
                self
            }
        )*}
    };
    ($(
        #[doc = $doc:literal]
        $key:literal => $field:ident: $type:ty = $form:ident $(($parse:expr))? $(, $scope:ident)?;
    )*) => {
        /// How to build. Where levels disagree the narrowest wins, and the lists in `usage` add up.
        #[derive(Debug, Clone, Default, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
        #[non_exhaustive]
        pub struct Settings {
            $(#[doc = $doc] pub $field: Option<$type>,)*
            /// Directories, defines, flags and dependencies.
            pub usage: Usage,
        }

        /// The manifest's keys for [`Settings`], those of its `usage` aside.
        pub const SETTING_KEYS: &[SettingKey<Settings>] = &[$(SettingKey {
            name: $key,
            description: $doc.trim_ascii(),
            form: declare_settings!(@form $field $type, $form $($parse)?),
        }),*];

        impl Settings {
            /// Lays the settings of a narrower level over these.
            pub fn merge(&mut self, narrower: &Settings) {
                $(if narrower.$field.is_some() {
                    self.$field.clone_from(&narrower.$field);
                })*
                self.usage.extend(&narrower.usage);
            }

            /// The keys of those that are set here although they hold only for a whole target.
            pub(crate) fn whole_target_keys(&self) -> impl Iterator<Item = &'static str> {
                let keys = [$(($key, self.$field.is_some() && declare_settings!(@is $($scope)?))),*];
                keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key)
            }
        }

        declare_settings!(@builders crate::Target, $($doc $field $type;)*);
        declare_settings!(@builders crate::Project, $($doc $field $type;)*);
    };
}

/// Makes `Usage`, its keys and its builder methods. Its values add up over levels and dependencies.
macro_rules! declare_usage {
    (@builders $owner:ty,
        [$($list_doc:literal $list:ident $item:ty;)*]
        [$($flags_doc:literal $flags:ident $($tool:ident)+;)*]
        [$($minimum_doc:literal $minimum:ident $type:ty;)*]
    ) => {
        impl $owner {
            $(
                #[doc = $list_doc]
                #[must_use]
                pub fn $list(mut self, items: impl IntoIterator<Item = impl Into<$item>>) -> Self {
                    self.settings.usage.$list.extend(items.into_iter().map(Into::into));
                    self
                }
            )*
            $(
                #[doc = $flags_doc]
                #[must_use]
                pub fn $flags(mut self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
                    let flags: Vec<String> = items.into_iter().map(Into::into).collect();
                    $(self.settings.usage.flags.$tool.extend_from_slice(&flags);)+
                    self
                }
            )*
            $(
                #[doc = $minimum_doc]
                #[must_use]
                pub fn $minimum(mut self, value: $type) -> Self {
                    self.settings.usage.$minimum.add_up(&Some(value));
                    self
                }
            )*
        }
    };
    (
        lists {$(#[doc = $list_doc:literal] $list_key:literal => $list:ident: $item:ty = $form:ident;)*}
        flags {$(#[doc = $flags_doc:literal] $flags_key:literal => $flags:ident: $($tool:ident),+;)*}
        minimums {$(#[doc = $minimum_doc:literal] $minimum_key:literal => $minimum:ident: $type:ty = $parse:expr;)*}
    ) => {
        /// What a target uses itself, or hands to its dependents.
        #[derive(Debug, Clone, Default, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
        #[non_exhaustive]
        pub struct Usage {
            $(#[doc = $list_doc] pub $list: Vec<$item>,)*
            /// Flags for each tool.
            pub flags: Flags,
            $(#[doc = $minimum_doc] pub $minimum: Option<$type>,)*
        }

        /// The manifest's keys for [`Usage`].
        pub const USAGE_KEYS: &[SettingKey<Usage>] = &[
            $(SettingKey {
                name: $list_key,
                description: $list_doc.trim_ascii(),
                form: Form::$form(|usage| &mut usage.$list),
            },)*
            $(SettingKey {
                name: $flags_key,
                description: $flags_doc.trim_ascii(),
                form: Form::Flags(|usage, flags| { $(usage.flags.$tool.extend_from_slice(flags);)+ }),
            },)*
            $(SettingKey {
                name: $minimum_key,
                description: $minimum_doc.trim_ascii(),
                form: Form::Text(|usage, text| $parse(text).map(|value| usage.$minimum.add_up(&Some(value)))),
            },)*
        ];

        impl Usage {
            /// Adds all of `other` to this.
            pub fn extend(&mut self, other: &Usage) {
                $(self.$list.add_up(&other.$list);)*
                self.flags.add_up(&other.flags);
                $(self.$minimum.add_up(&other.$minimum);)*
            }
        }

        declare_usage!(@builders crate::Target,
            [$($list_doc $list $item;)*] [$($flags_doc $flags $($tool)+;)*] [$($minimum_doc $minimum $type;)*]);
        declare_usage!(@builders crate::Project,
            [$($list_doc $list $item;)*] [$($flags_doc $flags $($tool)+;)*] [$($minimum_doc $minimum $type;)*]);
    };
}

pub(crate) use {declare_settings, declare_usage};
