//! What a page says about itself, outside its text.

/// The types in schema.org for a thread or a question with answers.
const DISCUSSIONS: [&str; 2] = ["DiscussionForumPosting", "QAPage"];
/// Its types for an entry in a blog or a newspaper.
const STORIES: [&str; 2] = ["BlogPosting", "NewsArticle"];

#[derive(Default)]
pub(crate) struct Metadata {
    /// The text of the first `<title>`.
    pub title: Option<String>,
    /// The title for previews of links, which is often closer to the headline.
    pub preview_title: Option<String>,
    /// The summary for search engines and previews, which is often how the text starts.
    pub description: Option<String>,
    /// The `href` of `<base>`.
    pub base: Option<String>,
    /// Where a `<meta>` sends the browser on to.
    pub refresh: Option<String>,
    pub has_scripts: bool,
    /// Whether the page calls itself a forum thread or a question with answers.
    pub is_discussion: bool,
    /// Whether the page calls itself a news story or a blog post. Manuals call themselves
    /// articles too, so that word does not count.
    pub is_story: bool,
}

impl Metadata {
    /// Whether the page was dressed for search engines and sharing, as a plain document is not.
    pub(crate) fn is_published(&self) -> bool {
        self.is_story || self.description.is_some() || self.preview_title.is_some()
    }

    /// Takes in what one element, which starts with `text`, says about the whole page.
    pub(crate) fn record<'a>(
        &mut self,
        tag: &str,
        attribute: impl Fn(&str) -> Option<&'a str>,
        text: &'a str,
    ) {
        let mut schema = attribute("itemtype");
        match tag {
            "title" if self.title.is_none() => self.title = Some(text.into()),
            "base" if self.base.is_none() => self.base = attribute("href").map(Into::into),
            "meta" => {
                let name = ["http-equiv", "property", "name"].into_iter().find_map(&attribute);
                if let Some((name, content)) = name.zip(attribute("content")) {
                    self.record_meta(name, content);
                }
            }
            "body" => {
                let classes = attribute("class").unwrap_or_default();
                // WordPress, and the themes that copy it.
                self.is_story |= classes.split_ascii_whitespace().any(|name| name == "single-post");
            }
            "script" if attribute("type") == Some("application/ld+json") => schema = Some(text),
            "script" => self.has_scripts = true,
            _ => {}
        }
        if let Some(schema) = schema {
            self.is_discussion |= DISCUSSIONS.iter().any(|name| schema.contains(name));
            self.is_story |= STORIES.iter().any(|name| schema.contains(name));
        }
    }

    fn record_meta(&mut self, name: &str, content: &str) {
        match &*name.to_ascii_lowercase() {
            "refresh" => {
                let target = content.split_once('=');
                self.refresh = target.map(|(_, url)| url.trim_matches([' ', '\'', '"']).into());
            }
            "article:published_time" => self.is_story = true,
            "og:title" => self.preview_title = Some(content.into()),
            _ if content.is_empty() => {}
            "og:description" => self.description = Some(content.into()),
            "description" if self.description.is_none() => self.description = Some(content.into()),
            _ => {}
        }
    }
}
