//! Bearer tokens for TCP, with the flags and rules of `codex app-server`.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::usage_error;

const MIN_SECRET_BYTES: usize = 32;
const USUAL_SKEW_SECONDS: u32 = 30;

#[derive(clap::Args)]
#[group(id = "auth")]
#[command(next_help_heading = "Tokens for ws://")]
pub struct Args {
    /// How clients prove who they are. Without it, tieline makes a token and prints it
    #[arg(long, value_name = "MODE")]
    ws_auth: Option<Mode>,
    /// A file that holds the capability token
    #[arg(long, value_name = "PATH", requires = "ws_auth")]
    ws_token_file: Option<PathBuf>,
    /// The capability token's SHA-256 digest
    #[arg(long, value_name = "HEX", requires = "ws_auth", value_parser = digest)]
    ws_token_sha256: Option<[u8; 32]>,
    /// A file that holds the secret with which tokens are signed, of at least 32 bytes
    #[arg(long, value_name = "PATH", requires = "ws_auth")]
    ws_shared_secret_file: Option<PathBuf>,
    /// The `iss` that a signed token must have
    #[arg(long, value_name = "ISSUER", requires = "ws_shared_secret_file")]
    ws_issuer: Option<String>,
    /// An `aud` that a signed token must have
    #[arg(long, value_name = "AUDIENCE", requires = "ws_shared_secret_file")]
    ws_audience: Option<String>,
    /// The allowance on a signed token's `exp` and `nbf` [default: 30]
    #[arg(long, value_name = "SECONDS", requires = "ws_shared_secret_file")]
    ws_max_clock_skew_seconds: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// One fixed token
    CapabilityToken,
    /// JWTs signed with HS256
    SignedBearerToken,
}

pub enum Auth {
    /// The token's SHA-256 digest.
    Capability([u8; 32]),
    Signed(DecodingKey, Box<Validation>),
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.ws_auth.is_some()
    }

    pub fn load(&self) -> anyhow::Result<Option<Auth>> {
        let Some(mode) = self.ws_auth else { return Ok(None) };
        Ok(Some(match (mode, &self.ws_token_file, self.ws_token_sha256, &self.ws_shared_secret_file) {
            (Mode::CapabilityToken, Some(path), None, None) => Auth::for_token(&read_secret(path, 1)?),
            (Mode::CapabilityToken, None, Some(digest), None) => Auth::Capability(digest),
            (Mode::SignedBearerToken, None, None, Some(path)) => {
                let key = DecodingKey::from_secret(read_secret(path, MIN_SECRET_BYTES)?.as_bytes())?;
                Auth::Signed(key, self.validation().into())
            }
            (Mode::CapabilityToken, ..) => {
                return Err(usage_error("capability-token takes either --ws-token-file or --ws-token-sha256, alone"));
            }
            (Mode::SignedBearerToken, ..) => {
                return Err(usage_error("signed-bearer-token takes --ws-shared-secret-file, and no --ws-token flag"));
            }
        }))
    }

    fn validation(&self) -> Validation {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = self.ws_max_clock_skew_seconds.unwrap_or(USUAL_SKEW_SECONDS).into();
        validation.validate_nbf = true;
        validation.validate_aud = self.ws_audience.is_some();
        // The library checks only the claims that a token has, unless they are required.
        if let Some(issuer) = &self.ws_issuer {
            validation.set_issuer(&[issuer.trim()]);
            validation.required_spec_claims.insert("iss".to_owned());
        }
        if let Some(audience) = &self.ws_audience {
            validation.set_audience(&[audience.trim()]);
            validation.required_spec_claims.insert("aud".to_owned());
        }
        validation
    }
}

impl Auth {
    /// A new capability token, and the check for it.
    pub fn generate() -> anyhow::Result<(Self, String)> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|cause| anyhow!("cannot make a token: {cause}; use --ws-auth"))?;
        let token = hex::encode(bytes);
        Ok((Self::for_token(&token), token))
    }

    fn for_token(token: &str) -> Self {
        Self::Capability(Sha256::digest(token).into())
    }

    /// Checks the value of a request's `Authorization` header.
    pub fn admits(&self, authorization: Option<&str>) -> bool {
        let bearer = authorization.and_then(|value| value.trim().split_once(' '));
        let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else { return false };
        self.accepts(token)
    }

    pub fn accepts(&self, token: &str) -> bool {
        match self {
            Self::Capability(digest) => Sha256::digest(token.trim())[..].ct_eq(digest).into(),
            Self::Signed(key, validation) => jsonwebtoken::decode::<IgnoredAny>(token.trim(), key, validation).is_ok(),
        }
    }
}

fn digest(text: &str) -> Result<[u8; 32], &'static str> {
    hex::FromHex::from_hex(text.trim()).map_err(|_| "give 64 hexadecimal digits")
}

fn read_secret(path: &Path, min_bytes: usize) -> anyhow::Result<String> {
    let (name, remedy) = (path.display(), "put the output of `openssl rand -hex 32` in it");
    let text = std::fs::read_to_string(path).map_err(|cause| anyhow!("cannot read {name}: {cause}; {remedy}"))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    ensure!(!secret.is_empty(), "{name} is empty; {remedy}");
    ensure!(secret.len() >= min_bytes, "the secret in {name} is under {min_bytes} bytes; {remedy}");
    Ok(secret.to_owned())
}
