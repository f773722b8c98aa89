#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    haft::fuzzing::patch(input);
});
