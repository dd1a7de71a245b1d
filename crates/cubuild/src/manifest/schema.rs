//! The JSON Schema of the manifest, for completion in editors.

use serde_json::{Map, Value, json};

use super::keys::{SCOPES, Scope, Shape};

/// The schema as JSON text.
pub fn schema() -> String {
    let definitions: Map<String, Value> =
        SCOPES.iter().map(|scope| (format!("{scope:?}"), table(*scope))).collect();
    let mut schema = table(Scope::Top);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("cubuild.toml");
    schema["definitions"] = definitions.into();
    format!("{schema:#}\n")
}

fn table(scope: Scope) -> Value {
    let property = |(name, shape, description): &(&str, Shape, &str)| {
        ((*name).to_owned(), json!({ "description": description, "allOf": [of(*shape)] }))
    };
    json!({ "type": "object", "additionalProperties": false, "properties": scope.keys().map(property).collect::<Map<_, _>>() })
}

fn of(shape: Shape) -> Value {
    let text = json!({ "type": ["string", "number"] });
    let variable = json!({ "type": "string", "pattern": "\\$\\{" });
    let reference = |scope: Scope| json!({ "$ref": format!("#/definitions/{scope:?}") });
    let one_or_many = |item: Value| json!({ "anyOf": [{ "type": "array", "items": item }, item] });
    match shape {
        Shape::Bool => json!({ "anyOf": [{ "type": "boolean" }, variable] }),
        Shape::Text => text,
        Shape::Texts => one_or_many(text),
        Shape::Choice(names) => json!({ "anyOf": [{ "enum": names }, variable] }),
        Shape::Scalar => json!({ "type": ["string", "number", "boolean"] }),
        Shape::Table(scope) => reference(scope),
        Shape::Tables(scope) => one_or_many(reference(scope)),
        Shape::Named(Scope::Option) => {
            json!({ "type": "object", "additionalProperties": { "anyOf": [of(Shape::Scalar), reference(Scope::Option)] } })
        }
        Shape::Named(scope) => {
            json!({ "type": "object", "additionalProperties": reference(scope) })
        }
    }
}
