//! Generates a tool's description and input schema from the type of its arguments.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// The keywords that are published, in order. Some model APIs reject others, and each one costs context.
const KEYWORDS: [&str; 6] = ["type", "required", "properties", "items", "enum", "description"];

/// The doc comment of `A` becomes the tool's description.
pub fn describe_tool<A: JsonSchema>(name: &'static str, annotations: ToolAnnotations) -> Tool {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = A::json_schema(&mut generator);
    let description = schema.remove("description");
    let description = description.as_ref().and_then(Value::as_str).expect("the arguments' type has a doc comment");
    Tool::new(name, description.replace('\n', " "), flatten_schema(schema.to_value())).with_annotations(annotations)
}

/// Keeps only `KEYWORDS`, and removes `null` as a type and as a value: an optional argument is omitted instead.
fn flatten_schema(mut schema: Value) -> JsonObject {
    let mut flat_schema = JsonObject::new();
    for keyword in KEYWORDS {
        let Some(value) = schema.get_mut(keyword).map(Value::take) else { continue };
        let value = match (keyword, value) {
            ("type", Value::Array(types)) => types.into_iter().find(|name| name != "null").unwrap_or_default(),
            ("enum", Value::Array(variants)) => variants.into_iter().filter(|variant| !variant.is_null()).collect(),
            ("properties", Value::Object(properties)) => {
                properties.into_iter().map(|(name, property)| (name, flatten_schema(property))).collect()
            }
            ("items", item_schema) => flatten_schema(item_schema).into(),
            (_, value) => value,
        };
        flat_schema.insert(keyword.into(), value);
    }
    flat_schema
}
