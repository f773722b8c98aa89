//! Writing the `Tool` implementation.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Expr, FnArg, Ident, ItemFn, Lit, Meta, Pat, Type, ext::IdentExt};

use crate::options::Options;

/// The function's parameters, as the fields of a struct and as the arguments of a call.
#[derive(Default)]
struct Parameters {
    names: Vec<Ident>,
    fields: Vec<TokenStream>,
    passed: Vec<TokenStream>,
}

pub(crate) fn tool(options: Options, mut function: ItemFn) -> syn::Result<TokenStream> {
    if !function.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&function.sig.generics, "a tool cannot be generic"));
    }
    let ident = function.sig.ident.clone();
    let visibility = std::mem::replace(&mut function.vis, syn::Visibility::Inherited);
    let docs: Vec<Attribute> =
        function.attrs.extract_if(.., |attr| attr.path().is_ident("doc")).collect();
    let Parameters { names, fields, passed } = parameters(&mut function)?;

    let name = options.name.map_or_else(|| ident.unraw().to_string(), |name| name.value());
    let description = match (options.description, doc_text(&docs)) {
        (Some(description), _) => description.into_token_stream(),
        (None, text) if !text.is_empty() => text.into_token_stream(),
        _ => return Err(Error::new_spanned(&ident, "add a doc comment: the model reads it")),
    };

    let support = quote!(::haft::macro_support);
    let more = options.effects;
    let spec = options.spec;
    let start = if options.declared { quote!(none) } else { quote!(unknown) };
    let mut effects = quote!(::haft::Effects::#start() #more);
    for (method, argument) in options.paths {
        if !names.contains(&argument) {
            return Err(Error::new_spanned(argument, "the function has no such parameter"));
        }
        let paths = quote!(#support::Paths::paths(&args.#argument).into_iter());
        effects = quote!(#paths.fold(#effects, ::haft::Effects::#method));
    }
    let read_only = options.declared && !options.writes;

    let call = quote!(#ident(#(#passed),*));
    let returned = match function.sig.asyncness {
        Some(_) => quote!(#call.await),
        None => {
            quote!(#support::blocking(cx, { let cx = cx.clone(); move || { let cx = &cx; #call } }).await?)
        }
    };
    Ok(quote! {
        #(#docs)*
        #[allow(unused_variables)]
        #visibility fn #ident() -> ::haft::SharedTool {
            struct __HaftTool;

            #function

            #[derive(#support::serde::Deserialize, #support::schemars::JsonSchema)]
            #[serde(crate = "::haft::macro_support::serde")]
            #[schemars(crate = "::haft::macro_support::schemars")]
            struct __HaftArgs { #(#fields),* }

            impl ::haft::Tool for __HaftTool {
                type Args = __HaftArgs;

                fn spec(&self) -> ::haft::Spec {
                    ::haft::Spec::new::<__HaftArgs>(#name, #description).with_read_only(#read_only) #spec
                }

                fn effects(&self, args: &__HaftArgs) -> ::haft::Result<::haft::Effects> {
                    ::core::result::Result::Ok(#effects)
                }

                async fn run(&self, args: __HaftArgs, cx: &::haft::Cx) -> ::haft::Result<::haft::Output> {
                    #[allow(unused_imports)]
                    use #support::{Infallible as _, Serializable as _};
                    #support::Returned(#returned).split()?.output()
                }
            }

            ::haft::SharedTool::new(__HaftTool)
        }
    })
}

/// Reads the parameters, and moves their attributes to the fields.
fn parameters(function: &mut ItemFn) -> syn::Result<Parameters> {
    let mut found = Parameters::default();
    for input in &mut function.sig.inputs {
        let FnArg::Typed(parameter) = input else {
            return Err(Error::new_spanned(input, "for a tool with state, implement `haft::Tool`"));
        };
        let borrowed = match &*parameter.ty {
            Type::Reference(reference) => Some(&*reference.elem),
            _ => None,
        };
        if borrowed.is_some_and(|inner| is_named(inner, "Cx")) {
            found.passed.push(quote!(cx));
            continue;
        }
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "an argument needs a plain name"));
        };
        let name = &pattern.ident;
        let owned = match borrowed {
            None => parameter.ty.to_token_stream(),
            Some(inner) if is_named(inner, "str") => quote!(::std::string::String),
            Some(inner) if is_named(inner, "Path") => quote!(::std::path::PathBuf),
            Some(Type::Slice(syn::TypeSlice { elem, .. })) => quote!(::std::vec::Vec<#elem>),
            Some(inner) => inner.to_token_stream(),
        };
        let attributes = std::mem::take(&mut parameter.attrs);
        found.fields.push(quote!(#(#attributes)* #name: #owned));
        found.passed.push(if borrowed.is_some() {
            quote!(&args.#name)
        } else {
            quote!(args.#name)
        });
        found.names.push(name.clone());
    }
    Ok(found)
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn doc_text(docs: &[Attribute]) -> String {
    let lines = docs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(syn::MetaNameValue { value: Expr::Lit(literal), .. }) => match &literal.lit
        {
            Lit::Str(line) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let lines: Vec<String> =
        lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect();
    lines.join("\n").trim().to_owned()
}
