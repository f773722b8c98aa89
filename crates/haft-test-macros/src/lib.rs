//! The `#[test]` attribute of haft's own test suites. Their runner is
//! `crates/haft/tests/suite/harness.rs`.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Error, Ident, ItemFn, parse_macro_input};

/// Registers a function with `crate::harness`.
///
/// An `async` function runs on the current-thread executor and then on the multi-threaded one.
/// Two options keep it to the first: `#[test(start_paused)]` pauses its clock, and
/// `#[test(current_thread)]` is for a slow test of something that no executor affects.
/// `#[ignore = "reason"]` may follow.
#[proc_macro_attribute]
pub fn test(option: TokenStream, function: TokenStream) -> TokenStream {
    let option = parse_macro_input!(option as Option<Ident>);
    let function = parse_macro_input!(function as ItemFn);
    register(option, function).unwrap_or_else(Error::into_compile_error).into()
}

fn register(option: Option<Ident>, function: ItemFn) -> syn::Result<proc_macro2::TokenStream> {
    let name = &function.sig.ident;
    let is_async = function.sig.asyncness.is_some();
    let body = match option {
        None if is_async => quote!(BothExecutors(|| Box::pin(#name()))),
        None => quote!(Sync(#name)),
        Some(option) if is_async && option == "current_thread" => {
            quote!(CurrentThread(|| Box::pin(#name())))
        }
        Some(option) if is_async && option == "start_paused" => {
            quote!(Paused(|| Box::pin(#name())))
        }
        Some(option) => {
            let message = "only an async test takes an option: `current_thread` or `start_paused`";
            return Err(Error::new_spanned(option, message));
        }
    };

    let mut ignore = quote!(None);
    for attribute in &function.attrs {
        if attribute.path().is_ident("ignore") {
            let reason = &attribute.meta.require_name_value()?.value;
            ignore = quote!(Some(#reason));
        } else if attribute.path().is_ident("should_panic") {
            return Err(Error::new_spanned(attribute, "catch the panic, and check its message"));
        }
    }

    Ok(quote! {
        #function

        ::inventory::submit! {
            crate::harness::Test {
                path: concat!(module_path!(), "::", stringify!(#name)),
                ignore: #ignore,
                body: crate::harness::Body::#body,
            }
        }
    })
}
