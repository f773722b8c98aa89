//! Pictures reach a model with their true type, at a size that providers accept.

use std::io::Cursor;

use base64::{Engine, prelude::BASE64_STANDARD};
use haft::{Call, ErrorKind::*, Outcome, Output, Runtime};
use image::{
    Frame, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage,
    codecs::gif::{GifEncoder, Repeat},
};
use serde_json::json;

use crate::{
    fixture::{Expect, Folder, assert_has},
    http_server::{Reply, Server},
    mcp_local::{import, server},
    mcp_script::Script,
    requests::{limits, reaching},
};

/// White, with a black last quarter.
fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let is_dark = |x, y| if height > width { y >= height / 4 * 3 } else { x >= width / 4 * 3 };
    let pixels =
        RgbImage::from_fn(width, height, |x, y| Rgb([if is_dark(x, y) { 0 } else { 255 }; 3]));
    let mut file = Cursor::new(Vec::new());
    pixels.write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// The one picture in a result, whose stated type has to be its true one.
fn shown(outcome: &Outcome) -> RgbImage {
    let [part] = outcome.content() else { panic!("{}", outcome.text()) };
    assert_eq!(image::guess_format(part.bytes()).unwrap().to_mime_type(), part.mime_type());
    image::load_from_memory(part.bytes()).unwrap().into_rgb8()
}

#[test]
async fn a_long_picture_is_scaled_and_can_be_seen_in_slices() {
    let folder = Folder::new();
    folder.put("page.png", picture(24, 12_000, ImageFormat::Png));
    let runtime = folder.runtime();
    let whole = runtime.call(Call::new("read", "page.png")).await;
    assert_eq!(shown(&whole).dimensions(), (4, 2000));
    assert_has(whole.text(), "24×12000 is scaled to 4×2000");
    assert_has(whole.text(), r#"pages="1" to "6""#);

    for (slice, shade) in [(1, 255), (6, 0)] {
        let outcome =
            runtime.call(Call::new("read", json!({"path": "page.png", "pages": slice}))).await;
        let slice = shown(&outcome);
        assert_eq!((slice.dimensions(), slice[(9, 9)]), ((24, 2000), Rgb([shade; 3])));
    }
    let beyond = json!({"path": "page.png", "pages": "7"});
    runtime.fails(InvalidArguments, "read", beyond).await.because("it has 6 slices");
}

#[test]
async fn a_heavy_picture_is_made_light_enough_and_what_is_clear_stays_white() {
    let mut random = fastrand::Rng::with_seed(1);
    let pixels = RgbaImage::from_fn(200, 200, |_, y| {
        let value = random.u8(..);
        if y < 50 { Rgba([0; 4]) } else { Rgba([value, value ^ 7, value ^ 13, 255]) }
    });
    let folder = Folder::new();
    pixels.save(folder.path("photo.png")).unwrap();
    let runtime = folder.builder().limits(limits(|it| it.media_bytes = 8000)).build().unwrap();
    let outcome = runtime.call(Call::new("read", "photo.png")).await;
    assert!(outcome.content()[0].bytes().len() <= 8000);
    assert_has(outcome.text(), "image/jpeg");
    assert!(shown(&outcome)[(1, 1)].0.iter().all(|&value| value > 245));
}

#[test]
async fn a_photograph_is_turned_upright() {
    // Exif with one entry: the camera was turned by 90 degrees.
    let exif =
        b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    for (width, upright) in [(4000, (8, 2000)), (40, (16, 40))] {
        let mut file = picture(width, 16, ImageFormat::Jpeg);
        file.splice(2..2, *exif);
        let folder = Folder::new();
        folder.put("photo.jpg", file);
        let outcome = folder.runtime().call(Call::new("read", "photo.jpg")).await;
        assert_eq!(shown(&outcome).dimensions(), upright);
    }
}

#[test]
async fn an_animation_is_shown_by_its_first_frame() {
    let mut file = Vec::new();
    let mut encoder = GifEncoder::new(&mut file);
    encoder.set_repeat(Repeat::Infinite).unwrap();
    let frame = |shade| Frame::new(RgbaImage::from_pixel(4, 4, Rgba([shade, 0, 0, 255])));
    encoder.encode_frames([255, 0].map(frame)).unwrap();
    drop(encoder);
    let folder = Folder::new();
    folder.put("a.gif", file);
    let outcome = folder.runtime().call(Call::new("read", "a.gif")).await;
    assert_has(outcome.text(), "its first frame");
    assert_eq!(shown(&outcome)[(0, 0)], Rgb([255, 0, 0]));
}

#[test]
async fn a_picture_that_claims_too_many_pixels_is_refused() {
    let mut file = picture(8, 8, ImageFormat::Bmp);
    let folder = Folder::new();
    folder.put("small.bmp", &file);
    file[18..26].copy_from_slice(&[60_000u32.to_le_bytes(); 2].concat());
    folder.put("vast.bmp", file);
    let runtime = folder.runtime();
    let small = runtime.call(Call::new("read", "small.bmp")).await;
    assert_eq!((shown(&small).width(), small.content()[0].mime_type()), (8, "image/png"));
    runtime.fails(Limit, "read", json!("vast.bmp")).await.because("128 million pixels");
}

#[test]
async fn a_picture_is_fitted_wherever_it_comes_from() {
    /// Draws.
    #[haft::tool(effects = none)]
    async fn draw(width: u32, whole: bool) -> Output {
        let mut file = picture(width, 9, ImageFormat::Png);
        file.truncate(if whole { file.len() } else { 50 });
        Output::text("Here.").with_image("image/jpeg", file)
    }

    let wide = picture(9000, 9, ImageFormat::Png);
    let site = Server::always(Reply::ok("application/octet-stream", &*wide));
    let script = Script::with(&["canned"]);
    let runtime: Runtime = import(reaching(&[&site]).tool(draw), server(&script)).await;
    let data = BASE64_STANDARD.encode(&wide);
    let mut outcomes = vec![
        runtime.call(Call::new("fetch", site.url("/"))).await,
        runtime.call(Call::new("draw", json!({"width": 9000, "whole": true}))).await,
    ];
    for block in [
        json!({"type": "image", "mimeType": "image/gif", "data": data}),
        json!({"type": "resource", "resource": {"uri": "a:b", "blob": data}}),
    ] {
        script.put("result", json!({"content": [block]}));
        outcomes.push(runtime.call(Call::new("s__canned", json!({}))).await);
    }
    for outcome in outcomes {
        assert_eq!(shown(&outcome).dimensions(), (2000, 2));
        assert_has(outcome.text(), "9000×9 is scaled");
    }

    let small = runtime.call(Call::new("draw", json!({"width": 10, "whole": true}))).await;
    assert_eq!((shown(&small).width(), small.text()), (10, "Here."));
    let broken = runtime.call(Call::new("draw", json!({"width": 10, "whole": false}))).await;
    assert!(broken.content().is_empty());
    assert_has(broken.text(), "An image was left out. The image is damaged");
}
