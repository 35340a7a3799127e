//! What CI systems and terminals see.

use crate::common::{Sandbox, add_mir};

const CHECK: &str = "gcn-tv llc f.mir --mcpu gfx803 --passes si-fold-operands";

#[test]
fn junit_is_well_formed_whatever_the_names_are() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("right", false) + &add_mir(r#""<a b=\"&\">\x01""#, true));
    sandbox.sh(&format!("{CHECK} absent.mir --junit j.xml")).expect(2);
    sandbox.write(
        "read.py",
        "import xml.etree.ElementTree as tree
for suite in tree.parse('j.xml').getroot():
    print(suite.get('name'), *map(suite.get, ['tests', 'failures', 'errors']), [child.tag for case in suite for child in case])
    print(*[case.get('name')[:9] for case in suite])",
    );
    let read = sandbox.sh("python3 read.py").expect(0);
    read.says("f.mir 2 1 0 ['failure']\nright: si <a b=\"&\">\n").says("errors 1 0 1 ['error']");
}

#[test]
fn only_a_terminal_gets_colours_and_a_bar() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("f", true));
    let on_terminal = |variables: &str| {
        sandbox
            .sh(&format!("TERM=xterm {variables} python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' {CHECK}"))
            .stdout
    };
    let coloured = on_terminal("");
    assert!(coloured.contains("\x1b[31m") && coloured.contains("/1 files"), "{coloured}");
    let plain = on_terminal("NO_COLOR=1");
    assert!(plain.contains("refuted") && !plain.contains("\x1b[31m"), "{plain}");
    let piped = sandbox.sh(CHECK).expect(1);
    assert!(!(piped.stdout + &piped.stderr).contains(['\x1b', '\r']));
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let sandbox = Sandbox::new();
    let help = sandbox.sh("gcn-tv --help").expect(0).stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|command| *command != "help") {
        sandbox.sh(&format!("gcn-tv {command} --help")).expect(0).says("Example");
    }
    let complete = "source <(gcn-tv completions bash); COMP_WORDS=(gcn-tv lit --base); COMP_CWORD=2; $(complete -p gcn-tv | grep -o '_gcn[^ ]*') gcn-tv --base lit";
    sandbox.sh(&format!("{complete}; echo ${{COMPREPLY[@]}}")).expect(0).says("--baseline");
}
