//! The guide to the kernel writer's day, run as it is printed.

use cubuild_tests::{Background, Sandbox, repository};

#[test]
fn the_commands_of_the_guide_print_what_it_shows() {
    let guide = std::fs::read_to_string(repository().join("docs/guide.md")).unwrap();
    let sandbox = Sandbox::named("guide").with_path(cubuild_tests::program().parent().unwrap());
    let mut commands = 0;
    for block in guide.split("```").skip(1).step_by(2) {
        let (kind, text) = block.split_once('\n').unwrap();
        if kind != "console" {
            // A file has its name in a comment on its first line.
            sandbox.write(text.lines().next().unwrap().rsplit(' ').next().unwrap(), text);
            continue;
        }
        for step in format!("\n{text}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = match command.strip_prefix("cubuild watch") {
                Some(rest) => Background::start(sandbox.cubuild_command(&format!("watch {rest}")))
                    .until("waiting for a change"),
                None if command.ends_with("# needs a GPU") => {
                    sandbox.sh(&command.replace(" # needs a GPU", " --help")).ok();
                    continue;
                }
                None => sandbox.sh(command).status(i32::from(shown.contains("error:"))).text,
            };
            for line in shown.lines().filter(|line| *line != "…") {
                assert!(printed.contains(line), "`{command}` does not print `{line}`:\n{printed}");
            }
            commands += 1;
        }
    }
    sandbox.cubuild("cache stop").ok();
    assert!(commands >= 8);
}
