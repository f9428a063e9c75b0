//! What the front ends with JSON tools all need.

use reeve_api::Result;
use reeve_model::Code;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A tool's arguments. Models often send null for what they mean to leave out.
pub fn arguments<A: DeserializeOwned>(given: Value) -> Result<A> {
    let invalid = |error| Code::BadRequest.with_message(format!("bad arguments: {error}"));
    serde_path_to_error::deserialize(present(given)).map_err(invalid)
}

/// An object without its nulls.
pub fn present(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

/// An object with further keys.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

/// An object with those of the further keys that have a value.
pub fn extended(object: Value, optional: Value) -> Value {
    merged(object, present(optional))
}
