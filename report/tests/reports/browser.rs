//! Needs Chromium on PATH: `cargo test -p kafkatable-report -- --ignored`.

use std::{env, fs, os::unix::fs::MetadataExt, process::Command};

use crate::{hostile::named, scenario::assert_holds};

#[test]
#[ignore = "needs Chromium"]
fn a_key_that_looks_like_a_script_stays_text_in_a_browser() {
    let written = named("</svg><script>document.title='ran'</script><img src=x>").write();
    let path = env::var_os("PATH").unwrap();
    let chromium = env::split_paths(&path)
        .flat_map(|folder| ["chromium", "chromium-browser", "google-chrome"].map(|name| folder.join(name)))
        .find(|program| program.is_file())
        .expect("Chromium is on PATH");
    let profile = tempfile::tempdir().unwrap();
    let is_root = fs::metadata(profile.path()).unwrap().uid() == 0;
    let output = Command::new(chromium)
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(written.folder.path().join("report.html"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let dom = String::from_utf8(output.stdout).unwrap();
    assert_holds(&dom, &["<title>FAIL · kafkatable</title>", "&lt;script&gt;document.title='ran'&lt;/script&gt;"]);
    assert!(!dom.contains("<script") && !dom.contains("<img"), "{dom}");
}
