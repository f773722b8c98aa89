//! What the furniture of an article says, in the languages that most pages are in.
//!
//! Each function takes one short paragraph, in lower case.

/// Whether `text` announces other articles, comments, sharing or the people behind the article.
#[rustfmt::skip]
pub(crate) fn is_signpost(text: &str) -> bool {
    const WHOLE: &[&str] = &[
        "comments", "related", "share", "tags", "recommended", "trending", "newsletter",
        "kommentare", "teilen", "schlagwörter", "schlagworte", "commentaires", "partager",
        "comentarios", "compartir", "condividi",
    ];
    const PARTS: &[&str] = &[
        "about the author", "also like", "also read", "be interested in", "follow us",
        "leave a comment", "leave a reply", "like this:", "media contact", "more from",
        "more on this", "more stories", "most popular", "most read", "press contact", "read also",
        "read more", "read next", "recent posts", "related articles", "related content",
        "related news", "related posts", "related stories", "share this",
        "ähnliche artikel", "ähnliche beiträge", "artikel teilen", "auch gefallen", "auch interess",
        "beitrag teilen", "dich interessieren", "ebenfalls interess", "gefällt mir",
        "kommentar verfassen", "lesen sie auch", "mehr zum thema", "mehr zu diesem thema",
        "meistgelesen", "pressekontakt", "schreibe einen kommentar", "seite teilen",
        "sie interessieren", "über den autor", "über die autorin", "weitere artikel",
        "weitere beiträge",
        "articles similaires", "lire aussi", "sur le même sujet", "lee también",
        "te puede interesar", "leia também", "leggi anche", "czytaj także",
    ];
    WHOLE.contains(&letters(text)) || PARTS.iter().any(|part| text.contains(part))
}

/// Whether `text` credits a picture, or marks the place of an advertisement.
#[rustfmt::skip]
pub(crate) fn is_credit(text: &str) -> bool {
    const SOURCES: &[&str] = &[
        "bild", "bilder", "bildquelle", "credit", "credits", "foto", "fotos", "image", "images",
        "photo", "photos", "titelbild",
    ];
    const ADVERTISEMENTS: &[&str] =
        &["advertisement", "anzeige", "publicidad", "publicité", "werbung"];
    let mut labels = text.rsplit(':').skip(1).filter_map(|label| label.split_whitespace().last());
    text.contains('©')
        || labels.any(|label| SOURCES.contains(&letters(label)))
        || ADVERTISEMENTS.contains(&letters(text))
}

/// Whether `text` files the article under a subject, or is the label of a button.
#[rustfmt::skip]
pub(crate) fn is_housekeeping(text: &str) -> bool {
    const OPENINGS: &[&str] = &[
        "categories:", "category:", "filed under", "posted in ", "tagged ", "tags:",
        "this entry was posted", "dieser beitrag wurde", "dieser eintrag wurde", "kategorie:",
        "kategorien:", "schlagworte:", "schlagwörter:", "veröffentlicht in ",
    ];
    const BUTTONS: &[&str] = &[
        "back to top", "loading", "permalink", "show more", "drucken", "mehr anzeigen", "nach oben",
        "seite drucken", "zum seitenanfang", "zur übersicht", "zurück", "zurück zur übersicht",
    ];
    OPENINGS.iter().any(|opening| text.starts_with(opening)) || BUTTONS.contains(&letters(text))
}

/// Whether `text` starts as a line that names the author does.
pub(crate) fn is_byline(text: &str) -> bool {
    const OPENINGS: &[&str] =
        &["by ", "posted ", "written by ", "autor:", "autorin:", "von ", "par ", "por "];
    OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// Whether `text` is about consenting to something, or about signing up for it.
#[rustfmt::skip]
pub(crate) fn is_notice(text: &str) -> bool {
    const STEMS: &[&str] = &[
        "abonn", "cookies", "datenschutz", "enable javascript", "javascript aktiv", "newsletter",
        "privacy", "privatsphäre", "subscri",
    ];
    STEMS.iter().any(|stem| text.contains(stem))
}

/// Whether `text` asks the reader to follow the site.
#[rustfmt::skip]
pub(crate) fn is_plea(text: &str) -> bool {
    const STEMS: &[&str] = &[
        "abonn", "facebook", "follow us", "instagram", "newsletter", "sign up", "subscri",
        "telegram", "twitter", "whatsapp",
    ];
    STEMS.iter().any(|stem| text.contains(stem))
}

/// `text` less the numbers and signs at its ends.
fn letters(text: &str) -> &str {
    text.trim_matches(|c: char| !c.is_alphabetic())
}
