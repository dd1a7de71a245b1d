//! The JSON Schema of the manifest, for completion in editors.

use serde_json::{Map, Value, json};

use super::document::Manifest;
use super::keys::{Key, SCOPES, Scope, Shape};

impl Manifest {
    /// The JSON Schema of `cubuild.toml`. It needs the feature `editors`.
    pub fn schema() -> String {
        let mut schema = table(Scope::Top);
        schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        schema["title"] = json!(Self::FILE_NAME);
        schema["definitions"] =
            SCOPES.iter().map(|scope| (format!("{scope:?}"), table(*scope))).collect();
        format!("{schema:#}")
    }
}

fn table(scope: Scope) -> Value {
    let property = |Key { name, shape, description }| {
        (name.to_owned(), json!({ "description": description, "anyOf": forms(shape) }))
    };
    let properties: Map<String, Value> = scope.keys().map(property).collect();
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

/// A schema for each form that a value of this shape may have.
fn forms(shape: Shape) -> Vec<Value> {
    let of_types = |types: &[&str]| json!({ "type": types });
    let variable = json!({ "type": "string", "pattern": r"\$\{" });
    let list_of = |item| vec![json!({ "type": "array", "items": { "anyOf": forms(item) } })];
    let one_or_many = |item| [forms(item), list_of(item)].concat();
    let map_of = |values: &[Shape]| {
        let any_of: Vec<Value> = values.iter().copied().flat_map(forms).collect();
        vec![json!({ "type": "object", "additionalProperties": { "anyOf": any_of } })]
    };
    match shape {
        Shape::Bool => vec![of_types(&["boolean"]), variable],
        Shape::Text => vec![of_types(&["string", "number"])],
        Shape::Scalar => vec![of_types(&["string", "number", "boolean"])],
        Shape::Choice(names) => vec![json!({ "enum": names }), variable],
        Shape::Table(scope) => vec![json!({ "$ref": format!("#/definitions/{scope:?}") })],
        Shape::TextOrFalse => vec![of_types(&["string", "boolean"])],
        Shape::TextsOrBool => [vec![of_types(&["boolean"])], forms(Shape::Texts)].concat(),
        Shape::Lists => [map_of(&[Shape::Texts]), list_of(Shape::Texts)].concat(),
        Shape::Scalars => one_or_many(Shape::Scalar),
        Shape::ScalarOrFile => [Shape::Scalar, Shape::Table(Scope::FileValue)].map(forms).concat(),
        Shape::Map(inner) => map_of(&[*inner]),
        Shape::Maps(inner) => one_or_many(Shape::Map(inner)),
        Shape::Texts => one_or_many(Shape::Text),
        Shape::Tables(scope) => one_or_many(Shape::Table(scope)),
        Shape::Named(Scope::Option) => map_of(&[Shape::Table(Scope::Option), Shape::Scalar]),
        Shape::Named(scope) => map_of(&[Shape::Table(scope)]),
    }
}
