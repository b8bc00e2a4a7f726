//! `builder keygen`.

use std::path::PathBuf;

use super::{Output, keys};
use crate::dist::SecretKey;
use crate::error::{Error, Result};
use crate::progress;

/// Make a pair of signing keys, in minisign's format
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder keygen team.key")]
pub struct Args {
    /// Where the secret key goes; the public one goes beside it, ending in `.pub`
    #[arg(default_value = "builder.key")]
    file: PathBuf,
    /// Do not ask for a password, nor take one from BUILDER_KEY_PASSWORD
    #[arg(long)]
    no_password: bool,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let (secret, public) = (&self.file, &self.file.with_extension("pub"));
        if secret == public {
            return Err(Error::usage(format!(
                "{} is where the public key would go; name the secret one",
                secret.display()
            )));
        }
        if let Some(taken) = [secret, public].into_iter().find(|file| file.exists()) {
            return Err(Error::usage(format!(
                "{} exists, and a key is never replaced",
                taken.display()
            )));
        }
        let password = if self.no_password {
            None
        } else {
            new_password()?
        };
        let key = SecretKey::generate(secret, public, password)?;
        out.line(format_args!("secret key: {}", secret.display()));
        out.line(format_args!(
            "public key: {} ({})",
            public.display(),
            String::from(key.clone())
        ));
        out.field("secret", secret.to_string_lossy());
        out.field("public", public.to_string_lossy());
        out.field("id", key.id());
        out.field("key", key);
        Ok(())
    }
}

fn new_password() -> Result<Option<String>> {
    let password = keys::password("Password for the key (empty for none): ")?;
    let password = password.filter(|password| !password.is_empty());
    if password.is_none() {
        progress::warn("the secret key has no password");
    } else if keys::password("Once more: ")? != password {
        return Err(Error::usage("the two passwords differ"));
    }
    Ok(password)
}
