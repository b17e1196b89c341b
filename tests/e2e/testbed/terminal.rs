//! A command at a pseudo-terminal.

use std::process::Command;

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};

pub fn at_terminal(mut command: Command) -> PtySession {
    command.env("TERM", "xterm");
    spawn_command(command, Some(900_000)).unwrap()
}

/// The rest of the screen.
#[track_caller]
pub fn expect_exit(mut session: PtySession, code: i32) -> String {
    let rest = session.exp_eof().unwrap();
    assert!(matches!(session.process().wait().unwrap(), WaitStatus::Exited(_, own) if own == code), "{rest}");
    rest
}

pub fn answer(session: &mut PtySession, question: &str, answer: &str) -> String {
    let screen = session.exp_string(question).unwrap();
    session.send_line(answer).unwrap();
    screen
}
