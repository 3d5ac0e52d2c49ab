//! Writes the protocol's types as TypeScript, from their source and its `serde` attributes.
//!
//! Reading the source, rather than deriving, also finds each `method!`, so the page gets a typed table of methods.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use syn::{
    Attribute, Expr, Fields, GenericArgument, Generics, Item, ItemEnum, Lit, LitStr, Meta, PathArguments, Token, Type,
    parse::ParseStream, punctuated::Punctuated,
};

const HEADER: &str =
    "// Written by `cargo xtask check` from crates/protocol.\n\nimport type { Item } from \"./src/protocol/items\";\n";

pub fn generate(workspace: &Path) -> Result<()> {
    let (mut types, mut methods) = (Vec::new(), Vec::new());
    for folder in ["crates/protocol/src", "crates/protocol/src/methods"] {
        let mut files = Vec::from_iter(fs::read_dir(workspace.join(folder))?.flatten().map(|entry| entry.path()));
        files.sort();
        for file in files.iter().filter(|file| file.is_file()) {
            let source = syn::parse_file(&fs::read_to_string(file)?).with_context(|| file.display().to_string())?;
            for item in &source.items {
                match item {
                    Item::Macro(call) if call.mac.path.is_ident("method") => {
                        methods.push(call.mac.parse_body_with(method)?)
                    }
                    item => types.extend(declaration(item)),
                }
            }
        }
    }
    let text = format!("{HEADER}\n{}\n\nexport interface Methods {{\n{}\n}}\n", types.join("\n"), methods.join("\n"));
    Ok(fs::write(workspace.join("web/protocol.generated.ts"), text)?)
}

/// `"name": Params => Response`
fn method(input: ParseStream) -> syn::Result<String> {
    let (name, _, params, _, response): (LitStr, Token![:], Type, Token![=>], Type) =
        (input.parse()?, input.parse()?, input.parse()?, input.parse()?, input.parse()?);
    Ok(format!("  {:?}: [{}, {}];", name.value(), reference(&params), reference(&response)))
}

fn declaration(item: &Item) -> Option<String> {
    let (name, generics, attributes, body) = match item {
        Item::Struct(item) => {
            let renaming = serde(&item.attrs, "rename_all");
            (&item.ident, &item.generics, &item.attrs, shape(&item.fields, renaming.as_deref(), Vec::new()))
        }
        Item::Enum(item) => (&item.ident, &item.generics, &item.attrs, union(item)),
        _ => return None,
    };
    let is_on_the_wire = ["Serialize", "Deserialize"].iter().any(|name| option(attributes, "derive", name).is_some());
    is_on_the_wire.then(|| format!("export type {name}{} = {body};", parameters(generics)))
}

fn parameters(generics: &Generics) -> String {
    let names = Vec::from_iter(generics.type_params().map(|parameter| parameter.ident.to_string()));
    if names.is_empty() { String::new() } else { format!("<{}>", names.join(", ")) }
}

fn union(item: &ItemEnum) -> String {
    let (tag, field_renaming) = (serde(&item.attrs, "tag"), serde(&item.attrs, "rename_all_fields"));
    let variants = item.variants.iter().map(|variant| {
        let usual = renamed(&variant.ident.to_string(), serde(&item.attrs, "rename_all").as_deref());
        let name = serde(&variant.attrs, "rename").unwrap_or(usual);
        let body = |members| shape(&variant.fields, field_renaming.as_deref(), members);
        match (&tag, &variant.fields) {
            _ if serde(&item.attrs, "untagged").is_some() => body(Vec::new()),
            (Some(tag), _) => body(vec![format!("{tag}: {name:?}")]),
            (None, Fields::Unit) => format!("{name:?}"),
            (None, _) => format!("{{ {name:?}: {} }}", body(Vec::new())),
        }
    });
    Vec::from_iter(variants).join(" | ")
}

/// An object with `members` and the fields, joined to the types that are wrapped or flattened.
fn shape(fields: &Fields, renaming: Option<&str>, mut members: Vec<String>) -> String {
    let mut parts = Vec::new();
    for field in fields.iter().filter(|field| serde(&field.attrs, "skip").is_none()) {
        let kind = reference(&field.ty);
        match &field.ident {
            Some(name) if serde(&field.attrs, "flatten").is_none() => {
                let usual = renamed(name.to_string().trim_start_matches("r#"), renaming);
                let is_optional = kind.ends_with("| null") || serde(&field.attrs, "skip_serializing_if").is_some();
                let name = serde(&field.attrs, "rename").unwrap_or(usual);
                members.push(format!("{name:?}{}: {kind}", if is_optional { "?" } else { "" }));
            }
            // The fields that ride along have no names to check.
            Some(_) if kind.starts_with("Record<") => {}
            _ => parts.push(format!("({kind})")),
        }
    }
    if !members.is_empty() || parts.is_empty() {
        parts.push(format!("{{ {} }}", members.join("; ")));
    }
    parts.join(" & ")
}

fn reference(kind: &Type) -> String {
    let last = match kind {
        Type::Path(path) => path.path.segments.last().expect("a path has a segment"),
        Type::Reference(borrowed) => return reference(&borrowed.elem),
        Type::Tuple(tuple) => return format!("[{}]", Vec::from_iter(tuple.elems.iter().map(reference)).join(", ")),
        _ => return "unknown".to_owned(),
    };
    let mut arguments = Vec::new();
    if let PathArguments::AngleBracketed(list) = &last.arguments {
        arguments.extend(list.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(kind) => Some(reference(kind)),
            _ => None,
        }));
    }
    match (&*last.ident.to_string(), &arguments[..]) {
        ("String" | "str" | "PathBuf" | "ThreadId" | "TurnId" | "ItemId" | "SessionId" | "AgentId", _) => {
            "string".into()
        }
        ("u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" | "f64", _) => "number".into(),
        ("bool", _) => "boolean".into(),
        ("Value" | "Json" | "RawValue", _) => "unknown".into(),
        ("Option", [inner]) => format!("{inner} | null"),
        ("Vec" | "BTreeSet", [inner]) => format!("Array<{inner}>"),
        ("Box" | "Arc" | "Cow", [inner]) => inner.clone(),
        ("Map" | "BTreeMap" | "HashMap", [_, value]) => format!("Record<string, {value}>"),
        ("Range", [bound]) => format!("{{ start: {bound}; end: {bound} }}"),
        (name, []) => name.to_owned(),
        (name, _) => format!("{name}<{}>", arguments.join(", ")),
    }
}

/// Applies a `rename_all` rule to the name of a field or a variant.
fn renamed(name: &str, rule: Option<&str>) -> String {
    let mut snake = String::new();
    for (index, letter) in name.char_indices() {
        snake.extend((index > 0 && letter.is_uppercase()).then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    match rule {
        None => name.to_owned(),
        Some("snake_case") => snake,
        Some("kebab-case") => snake.replace('_', "-"),
        Some("lowercase") => name.to_lowercase(),
        Some("UPPERCASE") => name.to_uppercase(),
        Some("camelCase") => {
            let mut words = snake.split('_');
            let first = words.next().unwrap_or_default().to_owned();
            words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
        }
        Some(other) => panic!("the TypeScript generator does not know `rename_all = {other:?}`; add it"),
    }
}

fn serde(attributes: &[Attribute], name: &str) -> Option<String> {
    option(attributes, "serde", name)
}

/// The value of `name` in `#[list(name = "value")]`, which is empty for `#[list(name)]`.
fn option(attributes: &[Attribute], list: &str, name: &str) -> Option<String> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident(list));
    let parsed = lists.filter_map(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok());
    Some(match parsed.flatten().find(|option| option.path().is_ident(name))? {
        Meta::NameValue(syn::MetaNameValue { value: Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }), .. }) => {
            text.value()
        }
        _ => String::new(),
    })
}
