// Package erasure removes all that is stored of a service, an agent or a principal, but for the change log.
//
// Any instance records the request in the change log. The evaluator carries it out, since it alone writes counts,
// alerts and messages, and records how far it has come. Every step is safe to take again after a crash.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/store"
)

const erased = alerts.ErasedName

// Eraser takes the steps of an erasure. Its subjects must be valid.
type Eraser struct {
	DB      *store.DB
	Monitor *alerts.Monitor
}

// Request records that a subject is to be erased. With reports, it removes the stored reports that name it at once.
func (e Eraser) Request(
	ctx context.Context, by alerts.Author, s Subject, reports bool, comment string,
) (alerts.Change, error) {
	request, err := e.record(ctx, by, alerts.ErasureRequested, s, comment)
	if err != nil || !reports {
		return request, err
	}
	weeks, err := e.reports(ctx, s)
	if err != nil || len(weeks) == 0 {
		return request, err
	}
	if _, err := e.record(ctx, by, alerts.ReportsRemoved, s, strings.Join(weeks, ", ")); err != nil {
		return request, err
	}
	// A week's name is digits, a dash and a W.
	return request, e.alter(ctx, s, "reports", "DELETE WHERE week IN ('"+strings.Join(weeks, "', '")+"')")
}

func (e Eraser) record(
	ctx context.Context, by alerts.Author, action alerts.Action, s Subject, comment string,
) (alerts.Change, error) {
	return e.Monitor.Record(ctx, alerts.Change{
		Author: by, Action: action, Comment: comment,
		Scope: alerts.Scope{Service: s.Service, AgentID: s.AgentID}, Principal: s.Principal,
	})
}

// Pipeline is what erasure needs of the running evaluator.
type Pipeline struct {
	// Complete reports whether every request that was acknowledged by some time is known to be stored.
	Complete func(time.Time) bool
	// Recount returns once no count that was made before the call can still be written, and all are up to date.
	Recount func(context.Context) error
	// Dismiss resolves the subject's alerts, and calls erase while no evaluation runs or remembers anything.
	Dismiss func(ctx context.Context, s Subject, erase func() error) error
	Now     func() time.Time
}

// Continue takes every unfinished erasure as far as it can go now.
func (e Eraser) Continue(ctx context.Context, p Pipeline) error {
	unfinished, err := e.Monitor.UnfinishedErasures(ctx)
	for _, last := range unfinished {
		err = errors.Join(err, e.advance(ctx, p, last))
	}
	return err
}

func (e Eraser) advance(ctx context.Context, p Pipeline, last alerts.Change) (err error) {
	s := Subject{last.Service, last.AgentID, last.Principal}
	by := func() alerts.Author { return alerts.Author{By: last.By, At: p.Now()} }
	if last.Action == alerts.ErasureRequested {
		if !p.Complete(last.At) { // what is spooled is erased once it has been stored
			return nil
		}
		if err := e.apply(ctx, p, s, by()); err != nil {
			return err
		}
		if last, err = e.record(ctx, by(), alerts.ErasureApplied, s, ""); err != nil {
			return err
		}
	}
	if done, err := e.blankMessages(ctx, s, last.At); err != nil || !done {
		return err
	}
	_, err = e.record(ctx, by(), alerts.ErasureFinished, s, "")
	return err
}

// apply erases all but the messages.
func (e Eraser) apply(ctx context.Context, p Pipeline, s Subject, by alerts.Author) error {
	tables, err := e.tables(ctx)
	if err != nil {
		return err
	}
	requests := tables[0]
	isJudged := func(t table) bool { return t.Name == "alerts" || t.Name == "standings" } // the evaluator writes these
	remove := func(wanted func(table) bool) error {
		for _, t := range tables[1:] {
			if wanted(t) {
				if err := e.removeFrom(ctx, s, t); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, step := range []func() error{
		func() error { return e.releaseHolds(ctx, s, by) },
		func() error { return e.removeRequests(ctx, s, requests) },
		func() error { return p.Recount(ctx) },
		func() error { return remove(func(t table) bool { return !isJudged(t) }) },
		// A subject that goes on calling has just lost the counts of its newest requests.
		func() error { return e.markAgain(ctx, s, requests) },
		func() error { return e.forgetMarks(ctx, s) },
		func() error {
			return p.Dismiss(ctx, s, func() error {
				return errors.Join(remove(isJudged), e.reword(ctx, s))
			})
		},
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (e Eraser) releaseHolds(ctx context.Context, s Subject, by alerts.Author) error {
	holds, err := e.holds(ctx, s, by.At)
	for _, h := range holds {
		if err == nil {
			_, err = e.Monitor.ReleaseHold(ctx, by, h.ID, "erased")
		}
	}
	return err
}

func (e Eraser) removeFrom(ctx context.Context, s Subject, t table) error {
	rows, err := e.count(ctx, s, t)
	if rows > 0 {
		err = e.alter(ctx, s, t.Name, "DELETE WHERE "+t.rowsOf(s))
	}
	if err != nil || s.Principal == "" || !slices.Contains(t.Columns, principalsColumn) {
		return err
	}
	// These counts cannot be made again, since their requests are past retention, or are versions that await a merge.
	return e.alter(ctx, s, t.Name, fmt.Sprintf(
		"UPDATE `%[1]s` = arrayMap(p -> if(p = %[2]s, '%[3]s', p), `%[1]s`) WHERE %[4]s AND has(`%[1]s`, %[2]s)",
		principalsColumn, nameSQL, erased, inService))
}

// reword takes the name out of the alerts of others, such as one about a service that lists its agents.
func (e Eraser) reword(ctx context.Context, s Subject) error {
	if s.looksLikeACount() {
		return nil
	}
	without := func(text string) string {
		return fmt.Sprintf(`replaceRegexpAll(%s, %s, '\\1%s\\2')`, text, mentionSQL, erased)
	}
	inNotification := func(field string) string {
		return "'" + field + "', " + without("JSONExtractString(notice, '"+field+"')")
	}
	return e.alter(ctx, s, "alerts", "UPDATE text = "+without("text")+", summary = "+without("summary")+
		", suggested_fix = "+without("suggested_fix")+", notice = JSONMergePatch(notice, toJSONString(map("+
		inNotification("Text")+", "+inNotification("Summary")+", "+inNotification("SuggestedFix")+")))"+
		" WHERE (service = '' OR "+inService+") AND match(concat(summary, ' ', suggested_fix, ' ',"+
		" JSONExtractString(notice, 'Text'), ' ', JSONExtractString(notice, 'SuggestedFix')), "+mentionSQL+")")
}

// blankMessages empties the sent messages that may name the subject. It waits for those that were queued by a
// time, which may tell of other agents, or resolve the subject's alerts at a receiver.
func (e Eraser) blankMessages(ctx context.Context, s Subject, queuedBy time.Time) (done bool, _ error) {
	const (
		mayName = "(position(concat(title, body, notifications), unhex({trace:String})) > 0 OR has(services, " +
			nameSQL + "))"
		pending = "SELECT id FROM outbox FINAL WHERE status = 'pending'"
	)
	var waiting uint64
	query := fmt.Sprintf("SELECT count() FROM (%s AND toUnixTimestamp64Micro(created_at) <= %d AND %s)",
		pending, queuedBy.UnixMicro(), mayName)
	if err := e.DB.QueryRow(ctx, query, s.args()...).Scan(&waiting); err != nil {
		return false, fmt.Errorf("searching the outbox: %w", err)
	}
	if waiting > 0 {
		return false, nil
	}
	return true, e.alter(ctx, s, "outbox", fmt.Sprintf(`UPDATE body = '', notifications = '',
		title = if(match(title, %[1]s) OR has(services, %[2]s), '%[3]s', title),
		services = arrayMap(service -> if(service = %[2]s, '%[3]s', service), services)
		WHERE %[4]s AND id NOT IN (%[5]s)`, mentionSQL, nameSQL, erased, mayName, pending))
}
