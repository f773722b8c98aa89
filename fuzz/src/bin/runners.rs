#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| _ = haft::fuzzing::runners(input));
