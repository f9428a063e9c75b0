//! The code generated from the WIT, and conversions for the types that the worlds share.

use reeve_model::Action;

pub mod adapter {
    wasmtime::component::bindgen!({ path: "../../wit", world: "adapter", exports: { default: async } });
}

pub mod policy {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "policy",
        exports: { default: async },
        with: {
            "reeve:plugin/types": super::adapter::reeve::plugin::types,
            "reeve:plugin/logging": super::adapter::reeve::plugin::logging,
        },
    });
}

pub mod observer {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "observer",
        exports: { default: async },
        with: {
            "reeve:plugin/types": super::adapter::reeve::plugin::types,
            "reeve:plugin/logging": super::adapter::reeve::plugin::logging,
        },
    });
}

pub use adapter::reeve::plugin::{logging, session, types};
pub use observer::reeve::plugin::observation;
pub use policy::reeve::plugin::{judgement, normaliser};

impl From<types::Action> for Action {
    fn from(action: types::Action) -> Self {
        use types::Action::*;
        match action {
            Read(path) => Self::Read { path },
            Write(path) => Self::Write { path },
            Delete(path) => Self::Delete { path },
            Move(types::Relocation { source, destination }) => Self::Move { source, destination },
            Command(types::CommandLine { line, directory }) => Self::Command { line, directory },
            Fetch(url) => Self::Fetch { url },
            Tool(types::ToolUse { name, input }) => Self::Tool { name, input },
            Plan(types::PlanProposal { text, progress }) => Self::Plan { text, progress },
            Unknown(description) => Self::Unknown { description },
        }
    }
}

pub fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}
