//! What stands between the attribute's parentheses.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Ident, LitStr, meta::ParseNestedMeta};

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) name: Option<LitStr>,
    pub(crate) description: Option<Expr>,
    /// Whether any option says what the effects are.
    pub(crate) declared: bool,
    pub(crate) writes: bool,
    /// Pairs of a method of `Effects` and the parameter that holds its paths.
    pub(crate) paths: Vec<(Ident, Ident)>,
    /// Calls on `Effects`.
    pub(crate) effects: TokenStream,
    /// Calls on `Spec`.
    pub(crate) spec: TokenStream,
}

impl Options {
    pub(crate) fn parse(&mut self, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
        let key = meta.path.require_ident()?;
        let value = || meta.value()?.parse::<Expr>();
        let flag =
            || if meta.input.peek(syn::Token![=]) { value() } else { Ok(syn::parse_quote!(true)) };
        let word = key.to_string();
        let (setter, argument) = match word.as_str() {
            "confirm" => (quote!(with_confirmation), flag()?),
            "idempotent" => (quote!(with_idempotent), flag()?),
            "parallelizable" => (quote!(with_parallelizable), flag()?),
            "category" => (quote!(with_category), value()?),
            "priority" => (quote!(with_priority), value()?),
            "guidance" => (quote!(with_guidance), value()?),
            "timeout" => {
                let seconds = value()?;
                (
                    quote!(with_timeout),
                    syn::parse_quote!(::core::time::Duration::from_secs_f64((#seconds) as f64)),
                )
            }
            "name" => return meta.value()?.parse().map(|name| self.name = Some(name)),
            "description" => return value().map(|text| self.description = Some(text)),
            _ => return self.parse_effect(meta, key, &word),
        };
        self.spec.extend(quote!(.#setter(#argument)));
        Ok(())
    }

    fn parse_effect(
        &mut self,
        meta: &ParseNestedMeta<'_>,
        key: &Ident,
        word: &str,
    ) -> syn::Result<()> {
        match word {
            "effects" => match meta.value()?.parse::<Ident>()?.to_string().as_str() {
                "none" => {}
                "unknown" => return Ok(()),
                _ => return Err(meta.error("`effects` is `none` or `unknown`")),
            },
            "read" | "write" | "read_tree" | "write_tree" => {
                self.paths.push((key.clone(), meta.value()?.parse()?));
            }
            "read_resource" | "write_resource" => {
                let name: Expr = meta.value()?.parse()?;
                self.effects.extend(quote!(.#key(#name)));
            }
            "delegate" => self.effects.extend(quote!(.delegate())),
            _ => {
                return Err(meta.error(
                    "unknown option: use effects, read, write, read_tree, write_tree, read_resource, \
                     write_resource, delegate, name, description, confirm, idempotent, \
                     parallelizable, category, priority, guidance or timeout",
                ));
            }
        }
        self.declared = true;
        self.writes |= word.starts_with("write") || word == "delegate";
        Ok(())
    }
}
