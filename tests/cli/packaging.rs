//! What ships beside the binary: man pages and completions.

use std::process::Command;

use crate::{folder, sfit};

#[test]
fn each_command_has_a_man_page() {
    let folder = folder(&[]);
    assert!(sfit("man man/man1").current_dir(folder.path()).status().unwrap().success());
    for (page, option) in [("sfit", "site"), ("sfit-check", "format"), ("sfit-sbatch", "stop")] {
        let text = std::fs::read_to_string(folder.path().join(format!("man/man1/{page}.1"))).unwrap();
        assert!(
            text.contains(&format!(".TH {page} 1")) && text.contains(&format!(r"\-\-{option}")),
            "{text}"
        );
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let script = String::from_utf8(sfit("completions bash").output().unwrap().stdout).unwrap();
    let complete = |words: &str| {
        let ask = format!(
            "COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _sfit sfit \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo ${{COMPREPLY[*]}}"
        );
        String::from_utf8(crate::feed(&mut Command::new("bash"), script.clone() + &ask).stdout).unwrap()
    };
    assert_eq!([complete("sfit sb"), complete("sfit check --sit")], ["sbatch\n", "--site\n"]);
}
