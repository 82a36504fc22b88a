package chart

import (
	"encoding/xml"
	"html/template"
	"math"
	"slices"
	"testing"
)

type shape struct {
	Class  string  `xml:"class,attr"`
	Y      float64 `xml:"y,attr"`
	CY     float64 `xml:"cy,attr"`
	Height string  `xml:"height,attr"`
	Text   string  `xml:",chardata"`
	Title  string  `xml:"title"`
}

// shapes parses a chart, and returns its elements by class. Texts have none.
func shapes(t *testing.T, draw func(string, []Step) (template.HTML, error), steps ...Step) map[string][]shape {
	t.Helper()
	svg, err := draw("a title", steps)
	var parsed struct {
		Shapes []shape `xml:",any"`
	}
	if err == nil {
		err = xml.Unmarshal([]byte(svg), &parsed)
	}
	if err != nil {
		t.Fatal(err)
	}
	byClass := map[string][]shape{}
	for _, s := range parsed.Shapes {
		byClass[s.Class] = append(byClass[s.Class], s)
	}
	return byClass
}

func TestAShareIsMarkedByItsOwnStepsBand(t *testing.T) {
	got := shapes(t, Share,
		Step{Share: new(0.6), Low: 0.3, High: 0.6}, Step{Share: new(0.4), Low: 0.3, High: 0.6},
		Step{High: 0.1}, Step{Share: new(0.4), High: 0.1}, Step{Share: new(1.0), High: 0.1, Thin: true})
	for class, want := range map[string]int{"band": 2, "inside": 2, "outside": 1, "thin": 1, "share": 1} {
		if len(got[class]) != want {
			t.Fatalf("%d of %s, want %d", len(got[class]), class, want)
		}
	}
	if dot, band := got["inside"][0], got["band"][0]; dot.CY != band.Y {
		t.Errorf("a share at the band's upper end is at %v, and the end at %v", dot.CY, band.Y)
	}
}

func TestBarsAreStackedToScaleOnAnAxisOfWholeNumbers(t *testing.T) {
	got := shapes(t, Bars, Step{Parts: []uint64{1500, 1500}}, Step{Parts: []uint64{0, 1}})
	axis := got[""]
	if labels := []string{axis[0].Text, axis[1].Text, axis[2].Text}; !slices.Equal(labels,
		[]string{"0", "1.5k", "3k"}) {
		t.Errorf("the axis reads %q", labels)
	}
	if math.Abs(got["part0"][0].Y-axis[1].Y) > 0.1 || math.Abs(got["part1"][0].Y-axis[2].Y) > 0.1 {
		t.Errorf("the bars %v and %v do not end at their lines %v", got["part0"], got["part1"], axis)
	}
	if height := got["part1"][1].Height; height != "1.5" {
		t.Errorf("a single request is %s pixels high", height)
	}
	if middle := shapes(t, Bars, Step{Parts: []uint64{3}})[""][1].Text; middle != "2" {
		t.Errorf("the middle of an axis for 3 reads %s", middle)
	}
}

func TestATipStaysText(t *testing.T) {
	const tip = `</title><script>alert("x")</script>`
	if got := shapes(t, Sparkline, Step{Tip: tip})["slot"]; len(got) != 1 || got[0].Title != tip {
		t.Errorf("got %v", got)
	}
}
