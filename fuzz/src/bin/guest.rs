#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    haft::fuzzing::guest(input);
});
