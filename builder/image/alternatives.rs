//! The links that packages would make with `update-alternatives`, read from their scripts
//! without running them. Calls that need a shell to work out are passed over.

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alternative {
    /// Of several for one link, the highest wins.
    pub priority: i64,
    pub link: String,
    pub target: String,
}

pub fn in_script(script: &str) -> Vec<Alternative> {
    let mut found = Vec::new();
    for line in script.replace("\\\n", " ").lines() {
        let code = line.split('#').next().unwrap_or_default();
        let Some((_, call)) = code.split_once("update-alternatives") else {
            continue;
        };
        let words: Vec<&str> = call
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'', ';']))
            .collect();
        let priority = words.windows(5).find(|words| words[0] == "--install");
        let Some(priority) = priority.and_then(|words| words[4].parse().ok()) else {
            continue;
        };
        for words in words.windows(4) {
            let is_plain = |path: &str| path.starts_with('/') && !path.contains(['$', '`']);
            if let &["--install" | "--slave", link, _, target] = words
                && is_plain(link)
                && is_plain(target)
            {
                found.push(Alternative {
                    priority,
                    link: link[1..].to_owned(),
                    target: target[1..].to_owned(),
                });
            }
        }
    }
    found
}

#[cfg(test)]
#[test]
fn only_calls_with_plain_words_count() {
    let script = "# update-alternatives --install /a a /b 1\n\
        update-alternatives --quiet --install /usr/bin/awk awk \"/usr/bin/mawk\" 5 \\\n\
          --slave /usr/bin/nawk nawk /usr/bin/mawk --slave /usr/bin/$x x /usr/bin/y\n\
        update-alternatives --install /usr/bin/cc cc /usr/bin/gcc $priority\n";
    let expected = ["usr/bin/awk", "usr/bin/nawk"].map(|link| Alternative {
        priority: 5,
        link: link.into(),
        target: "usr/bin/mawk".into(),
    });
    assert_eq!(in_script(script), expected);
}

#[cfg(test)]
#[test]
fn fuzzed() {
    let script =
        "update-alternatives --install /usr/bin/awk awk \"/usr/bin/mawk\" 5 \\\n --slave /a b /c\n";
    crate::fuzz::text(&[script], |script| !in_script(script).is_empty());
}
