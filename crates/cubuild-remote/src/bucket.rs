//! Where an S3 bucket is: its region, its server, and whether its name goes into the host's name.

use std::path::{Path, PathBuf};

use cuda_model::Environment;
use rusty_s3::{Bucket, UrlStyle};
use url::Host;

use crate::variables::{ADDRESS, FORMS, WrongVariable, plain_url, wrong};

const STYLE: &str = "AWS_S3_ADDRESSING_STYLE";

/// The partitions of AWS that have a domain of their own, by the start of their regions' names.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
];

pub(crate) fn bucket(name: &str, env: &Environment) -> Result<Bucket, WrongVariable> {
    let first_set =
        |names: [&'static str; 2]| names.into_iter().find_map(|name| Some((name, env.get(name)?)));
    let (variable, region) =
        first_set(["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or(("AWS_REGION", "us-east-1"));
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(wrong(variable, "give a name like `eu-west-1`"));
    }
    let partition = DOMAINS.iter().find(|(start, _)| region.starts_with(start));
    let domain = partition.map_or("amazonaws.com", |(_, domain)| domain);
    let amazon = format!("https://s3.{region}.{domain}");
    let (variable, endpoint) =
        first_set(["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]).unwrap_or((ADDRESS, &amazon));
    let cure = if variable == ADDRESS { FORMS } else { "give a URL like `https://HOST:PORT`" };
    let endpoint = plain_url(endpoint).ok_or(wrong(variable, cure))?;

    // Amazon's certificates do not cover a host name made of a bucket's name with dots.
    let is_label = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let style = match chosen_style(env)? {
        _ if !matches!(endpoint.host(), Some(Host::Domain(_))) => UrlStyle::Path,
        Some(style) => style,
        None if variable == ADDRESS && is_label => UrlStyle::VirtualHost,
        None => UrlStyle::Path,
    };
    Bucket::new(endpoint, style, name.to_owned(), region.to_owned())
        .map_err(|_| wrong(variable, cure))
}

/// The style that the variable asks for, or else the configuration file of the AWS tools.
fn chosen_style(env: &Environment) -> Result<Option<UrlStyle>, WrongVariable> {
    let (variable, cure, word) = match env.get(STYLE) {
        Some(word) => (STYLE, "give `virtual`, `path` or `auto`", Some(word.to_owned())),
        None => (
            "AWS_CONFIG_FILE",
            "in that file, or in ~/.aws/config, `addressing_style` must be `virtual`, `path` or `auto`",
            configured_style(env),
        ),
    };
    match word.as_deref() {
        None | Some("auto") => Ok(None),
        Some("virtual") => Ok(Some(UrlStyle::VirtualHost)),
        Some("path") => Ok(Some(UrlStyle::Path)),
        Some(_) => Err(wrong(variable, cure)),
    }
}

fn configured_style(env: &Environment) -> Option<String> {
    let home = env.get_os(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).map(Path::new);
    let named = env.get_os("AWS_CONFIG_FILE").map_or(Path::new("~/.aws/config"), Path::new);
    let file = match named.strip_prefix("~") {
        Ok(below_home) => home?.join(below_home),
        Err(_) => PathBuf::from(named),
    };
    let profile = env.get("AWS_PROFILE").or(env.get("AWS_DEFAULT_PROFILE")).unwrap_or("default");
    style_in(&std::fs::read_to_string(file).ok()?, profile).map(str::to_owned)
}

/// The value of `addressing_style`, which is indented below the key `s3` in a profile's section.
fn style_in<'a>(configuration: &'a str, profile: &str) -> Option<&'a str> {
    let (mut is_in_profile, mut style) = (false, None);
    // The indentation of the key `s3`, while the lines are its value.
    let mut s3: Option<usize> = None;
    for line in configuration.lines() {
        let (text, indentation) = (line.trim(), line.len() - line.trim_start().len());
        if let Some((section, _)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let name = section.trim().strip_prefix("profile ").map(|name| name.trim());
            let name = name.or((section.trim() == "default").then_some("default"));
            (is_in_profile, s3) = (name.map(|name| name.trim_matches('"')) == Some(profile), None);
        } else if let Some((key, value)) = text.split_once('=')
            && is_in_profile
            && !text.starts_with(['#', ';'])
        {
            if s3.is_none_or(|outer| indentation <= outer) {
                s3 = (key.trim() == "s3").then_some(indentation);
            } else if key.trim() == "addressing_style" {
                style = value.split_whitespace().next();
            }
        }
    }
    style
}

/// Finding a bucket makes no request, so these addresses are never contacted.
#[cfg(test)]
mod tests {
    use super::{STYLE, bucket};

    const ENDPOINT: (&str, &str) = ("AWS_ENDPOINT_URL", "https://s3.test");

    fn url(name: &str, variables: &[(&str, &str)]) -> String {
        let found = bucket(name, &variables.iter().copied().collect());
        found.map_or_else(|error| error.to_string(), |bucket| bucket.base_url().to_string())
    }

    #[test]
    fn each_partition_has_its_domain() {
        for (region, domain) in [
            ("eu-west-1", "amazonaws.com"),
            ("us-gov-west-1", "amazonaws.com"),
            ("cn-north-1", "amazonaws.com.cn"),
            ("eusc-de-east-1", "amazonaws.eu"),
            ("us-isob-east-1", "sc2s.sgov.gov"),
        ] {
            let expected = format!("https://team.s3.{region}.{domain}/");
            assert_eq!(url("team", &[("AWS_REGION", region)]), expected);
        }
    }

    #[test]
    fn the_style_of_address_can_be_chosen() {
        assert_eq!(url("team", &[ENDPOINT]), "https://s3.test/team/");
        assert_eq!(url("team", &[ENDPOINT, (STYLE, "virtual")]), "https://team.s3.test/");
        assert_eq!(url("team", &[(STYLE, "path")]), "https://s3.us-east-1.amazonaws.com/team/");
        assert_eq!(url("a.b", &[]), "https://s3.us-east-1.amazonaws.com/a.b/");
        let numeric = ("AWS_ENDPOINT_URL", "http://127.0.0.1:9");
        assert_eq!(url("team", &[numeric, (STYLE, "virtual")]), "http://127.0.0.1:9/team/");
        assert!(url("team", &[(STYLE, "host")]).contains("`virtual`, `path` or `auto`"));
    }

    #[test]
    fn the_style_is_read_from_the_chosen_profile_of_the_aws_tools() {
        let dir = tempfile::tempdir().unwrap();
        let configuration = "[default]\nregion = x\ns3 =\n  # A comment.\n  addressing_style = virtual\n\
            [profile other]\ns3 =\n  use_accelerate_endpoint = false\nsts =\n  addressing_style = virtual\n";
        let file = dir.path().join("config");
        std::fs::write(&file, configuration).unwrap();
        let file = ("AWS_CONFIG_FILE", file.to_str().unwrap());
        assert_eq!(url("team", &[ENDPOINT, file]), "https://team.s3.test/");
        for choice in [("AWS_PROFILE", "other"), (STYLE, "auto")] {
            assert_eq!(url("team", &[ENDPOINT, file, choice]), "https://s3.test/team/");
        }
    }
}
