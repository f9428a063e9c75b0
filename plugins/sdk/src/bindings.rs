//! The code generated from the WIT. The worlds share one copy of the common interfaces.

pub mod adapter {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "adapter",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_adapter_world",
        default_bindings_module: "reeve_sdk::bindings::adapter",
    });
}

pub mod policy {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "policy",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_policy_world",
        default_bindings_module: "reeve_sdk::bindings::policy",
        with: {
            "reeve:plugin/types@0.1.0": crate::bindings::adapter::reeve::plugin::types,
            "reeve:plugin/logging@0.1.0": crate::bindings::adapter::reeve::plugin::logging,
        },
    });
}

pub mod observer {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "observer",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_observer_world",
        default_bindings_module: "reeve_sdk::bindings::observer",
        with: {
            "reeve:plugin/types@0.1.0": crate::bindings::adapter::reeve::plugin::types,
            "reeve:plugin/logging@0.1.0": crate::bindings::adapter::reeve::plugin::logging,
        },
    });
}
