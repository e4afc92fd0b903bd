//! Profiles of Rust programs.

use std::time::{Duration, Instant};

use fusewise::trace::{self, Activity, Cause, Direction, Route, Site, TrackKind};
use fusewise::{Array, Over, Profile, Result, profile};

use crate::alone;

fn assert_adds_up(profile: &Profile) {
    let measured: f64 = profile.overhead().iter().map(|(_, time)| time.0).sum();
    assert!((measured / profile.wall().0 - 1.0).abs() < 0.02, "{profile}");
    assert_eq!(profile.verify(), Ok(()));
}

#[test]
fn a_kernel_names_the_rust_lines_that_were_fused_into_it() -> Result<()> {
    alone("profiling::a_kernel_names_the_rust_lines_that_were_fused_into_it", || {
        let x = Array::from_slice(&vec![0.5; 200_000]);
        let (total, profile) = profile(|| {
            let _region = trace::region("bell");
            let squares = (&x * &x)?;
            let total = squares.exp()?.sum(Over::all())?;
            total.item()
        });
        total?;
        let [kernel] = &profile.kernels[..] else { panic!("{profile}") };
        let text = |site: Option<usize>| site.map(|site| profile.lines[profile.sites[site].line].text.as_str());
        let lines: Vec<_> = kernel.sources.iter().filter_map(|&(site, _)| text(site)).collect();
        assert_eq!(lines, ["let squares = (&x * &x)?;", "let total = squares.exp()?.sum(Over::all())?;"]);
        let read = profile.events.iter().find(|event| event.cause == Some(Cause::Read));
        assert_eq!(read.and_then(|event| text(event.site)), Some("total.item()"));
        assert!(profile.report().to_string().contains(">bell<"));
        assert_adds_up(&profile);
        Ok(())
    })
}

#[test]
fn ten_million_spans_are_all_counted_in_bounded_memory() -> Result<()> {
    const SPANS: u64 = 10_000_000;
    alone("profiling::ten_million_spans_are_all_counted_in_bounded_memory", || {
        let ((), profile) = profile(|| (0..SPANS).for_each(|_| trace::span(Activity::Call, "tiny").add_bytes(3)));
        let tiny = profile.events.iter().find(|event| event.name == "tiny").map(|event| (event.calls, event.bytes));
        assert_eq!(tiny, Some((SPANS, 3 * SPANS)));
        let (kept, left_out) = (profile.timeline.spans.len() as u64, profile.timeline.left_out);
        assert!(kept < 50_000 && kept + left_out >= SPANS && profile.events.len() < 10);
        assert!(profile.summary().contains("The timeline left out"));
        assert_adds_up(&profile);
        Ok(())
    })
}

#[test]
fn endless_distinct_lines_are_merged_and_still_counted() -> Result<()> {
    const LINES: u32 = 100_000;
    alone("profiling::endless_distinct_lines_are_merged_and_still_counted", || {
        let call = |line| drop(trace::span_at(Activity::Call, "", trace::site_at(Site::UNKNOWN, "made up", line, "")));
        let ((), profile) = profile(|| (0..LINES).for_each(call));
        let calls = profile.events.iter().filter(|event| event.activity == Activity::Call).map(|event| event.calls);
        assert_eq!(calls.sum::<u64>(), u64::from(LINES));
        assert!(profile.events.len() < 40_000);
        assert_adds_up(&profile);
        Ok(())
    })
}

#[test]
fn queued_work_has_tracks_of_its_own_and_takes_none_of_the_wall_time() -> Result<()> {
    alone("profiling::queued_work_has_tracks_of_its_own_and_takes_none_of_the_wall_time", || {
        let ((), profile) = profile(|| {
            let (_call, now) = (trace::span(Activity::Call, "launch"), Instant::now());
            // Times to come are turned into ticks at the rate measured so far.
            std::thread::sleep(Duration::from_millis(20));
            let upload = Activity::Transfer(Route { direction: Direction::ToDevice, copies: true, blocks: false });
            trace::queued("link to gpu:0", upload, "", now..now + Duration::from_secs(2), 5_000_000);
            trace::queued("gpu:0", Activity::Computation, "saxpy", now..now + Duration::from_secs(3), 0);
        });
        let kinds: Vec<_> = profile.timeline.tracks.iter().map(|track| (track.name.as_str(), track.kind)).collect();
        assert_eq!(kinds[1..], [("gpu:0", TrackKind::Queue), ("link to gpu:0", TrackKind::Link)]);
        let summary = profile.summary();
        let row = |start: &str| summary.lines().find(|line| line.trim().starts_with(start)).unwrap_or_default();
        let cells =
            |start: &str| row(start).split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>();
        assert_eq!(cells("to a device")[..5], ["to a device", "no", "yes", "1", "5 MB"], "{summary}");
        assert!(["5 s", "5.0 s"].contains(&cells("launch")[4]), "{summary}");
        assert_adds_up(&profile);
        Ok(())
    })
}
