//! The JSON Schema of the manifest, for completion in editors.

use write_json::{Array, Object};

use super::document::Manifest;
use super::keys::{Key, SCOPES, Scope, Shape};

impl Manifest {
    /// The JSON Schema of `cubuild.toml`.
    pub fn schema() -> String {
        let mut text = String::new();
        let mut schema = write_json::object(&mut text);
        schema
            .string("$schema", "http://json-schema.org/draft-07/schema#")
            .string("title", Self::FILE_NAME);
        table(Scope::Top, &mut schema);
        let mut definitions = schema.object("definitions");
        SCOPES
            .iter()
            .for_each(|scope| table(*scope, &mut definitions.object(&format!("{scope:?}"))));
        drop(definitions);
        drop(schema);
        text
    }
}

fn table(scope: Scope, schema: &mut Object<'_>) {
    schema.string("type", "object").bool("additionalProperties", false);
    let mut properties = schema.object("properties");
    for Key { name, shape, description } in scope.keys() {
        forms(
            shape,
            &mut properties.object(name).string("description", description).array("anyOf"),
        );
    }
}

/// Adds a schema for each form that a value of this shape may have.
fn forms(shape: Shape, any_of: &mut Array<'_>) {
    let mut of_types = |types: &[&str]| {
        types.iter().fold(&mut any_of.object().array("type"), |list, name| list.string(name));
    };
    match shape {
        Shape::Bool => of_types(&["boolean"]),
        Shape::Text => of_types(&["string", "number"]),
        Shape::Scalar => of_types(&["string", "number", "boolean"]),
        Shape::Choice(names) => {
            names.iter().fold(&mut any_of.object().array("enum"), |list, name| list.string(name));
        }
        Shape::Table(scope) => {
            any_of.object().string("$ref", &format!("#/definitions/{scope:?}"));
        }
        Shape::TextOrFalse => of_types(&["string", "boolean"]),
        Shape::TextsOrBool => {
            of_types(&["boolean"]);
            forms(Shape::Texts, any_of);
        }
        Shape::Lists => {
            forms(Shape::Map(&Shape::Texts), any_of);
            list_of(Shape::Texts, any_of);
        }
        Shape::Scalars => one_or_many(Shape::Scalar, any_of),
        Shape::ScalarOrFile => {
            forms(Shape::Scalar, any_of);
            forms(Shape::Table(Scope::FileValue), any_of);
        }
        Shape::Map(inner) => map_of(&[*inner], any_of),
        Shape::Maps(inner) => one_or_many(Shape::Map(inner), any_of),
        Shape::Texts => one_or_many(Shape::Text, any_of),
        Shape::Tables(scope) => one_or_many(Shape::Table(scope), any_of),
        Shape::Named(Scope::Option) => {
            map_of(&[Shape::Table(Scope::Option), Shape::Scalar], any_of)
        }
        Shape::Named(scope) => map_of(&[Shape::Table(scope)], any_of),
    }
    if matches!(shape, Shape::Bool | Shape::Choice(_)) {
        any_of.object().string("type", "string").string("pattern", r"\$\{");
    }
}

fn one_or_many(item: Shape, any_of: &mut Array<'_>) {
    forms(item, any_of);
    list_of(item, any_of);
}

fn map_of(values: &[Shape], any_of: &mut Array<'_>) {
    let mut map = any_of.object();
    let mut entry = map.string("type", "object").object("additionalProperties");
    let mut any_of = entry.array("anyOf");
    values.iter().for_each(|shape| forms(*shape, &mut any_of));
}

fn list_of(item: Shape, any_of: &mut Array<'_>) {
    forms(item, &mut any_of.object().string("type", "array").object("items").array("anyOf"));
}
