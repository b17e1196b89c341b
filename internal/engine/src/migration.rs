//! Named manual state migrations, for what a `moved` block cannot say.

use crate::{Address, Engine, Module, Result, Source, State};

pub struct Migration {
    /// Recorded once the migration has run, so it never changes.
    pub name: &'static str,
    pub display_name: &'static str,
    /// The moves that a state still needs. After an interruption it sees a partly moved state.
    pub hook: fn(&State) -> Vec<Move>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Move {
    pub from: Address,
    pub to: Address,
}

impl Source {
    /// Makes these moves a part of the plan.
    pub fn with_moves(mut self, moves: &[Move]) -> Self {
        let block = |Move { from, to }: &Move| format!("moved {{\n  from = {from}\n  to   = {to}\n}}\n");
        if !moves.is_empty() {
            self.templates.insert("cctl-moves.tf".into(), moves.iter().map(block).collect::<String>().into());
        }
        self
    }
}

/// The migrations that have not run yet, in order.
pub fn pending_migrations<'a>(all: &'a [Migration], done: &[String]) -> Vec<&'a Migration> {
    all.iter().filter(|migration| !done.iter().any(|name| name == migration.name)).collect()
}

impl Engine {
    /// Runs one migration on an initialised module, and returns what it moved.
    pub async fn migrate(&self, module: &Module, migration: &Migration) -> Result<Vec<Move>> {
        let moves = (migration.hook)(&self.state(module).await?);
        for step in &moves {
            self.stop.check()?;
            self.move_address(module, step).await?;
        }
        Ok(moves)
    }
}
