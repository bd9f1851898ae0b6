package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's geometry, in pixels, and the ends of its logarithmic axis.
const (
	chartWidth, chartTop, lineHeight = 780, 64, 22
	axisLeft, axisRight              = 220, 700
	leastRatio, mostRatio            = 0.5, 1000
)

const (
	metColor, missedColor, goalColor, bareColor = "#4c8fd6", "#e8a33d", "#222", "#b0306a"
)

func chartX(ratio float64) float64 {
	share := math.Log(min(max(ratio, leastRatio), mostRatio)/leastRatio) / math.Log(mostRatio/leastRatio)
	return axisLeft + share*(axisRight-axisLeft)
}

// canvas draws SVG. A y is the middle of a line.
type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(c, "<text x='%.0f' y='%.0f' text-anchor='%s'>%s</text>\n", x, y+4, anchor, html.EscapeString(text))
}

func (c *canvas) box(left, right, y, height float64, color string) {
	fmt.Fprintf(c, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.0f' fill='%s'/>\n", min(left, right), y-height/2, math.Abs(right-left), height, color)
}

func (c *canvas) goal(x, y float64) { c.box(x-1, x+1, y, 18, goalColor) }

func (c *canvas) bare(x, y float64) {
	fmt.Fprintf(c, "<circle cx='%.1f' cy='%.0f' r='3.5' fill='%s'/>\n", x, y, bareColor)
}

// chart has a bar, from Kafka's level to Odradek's ratio, for each row with a goal.
func (r *report) chart() string {
	contests := slices.DeleteFunc(r.contests(), func(c contest) bool { return c.goal == 0 || c.ratio(c.ours) == 0 })
	span := float64(len(contests) * lineHeight)
	var c canvas
	fmt.Fprintf(&c, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %.0f' font-family='sans-serif' font-size='12' style='background:#fff'>\n",
		chartWidth, chartTop+span+8)
	c.legend()
	for _, ratio := range []float64{1, 2, 5, 10, 20, 50, 100, 200, 500} {
		x := chartX(ratio)
		c.box(x-0.5, x+0.5, chartTop+span/2, span, "#ddd")
		c.text(x, chartTop-12, "middle", fmt.Sprint(ratio, "×"))
	}
	for i, row := range contests {
		y, ratio, color := chartTop+(float64(i)+0.5)*lineHeight, row.ratio(row.ours), metColor
		if ratio < row.goal {
			color = missedColor
		}
		c.text(axisLeft-8, y, "end", row.short)
		c.box(chartX(1), chartX(ratio), y, 12, color)
		c.goal(chartX(row.goal), y)
		if bare := row.ratio(row.bare); bare > 0 {
			c.bare(chartX(bare), y)
		}
		c.text(chartWidth-16, y, "end", number(ratio)+"×")
	}
	return c.String() + "</svg>\n"
}

func (c *canvas) legend() {
	const y = 20
	c.text(16, y, "start", "Times better than Kafka, where there is a goal")
	c.box(330, 350, y, 12, metColor)
	c.text(356, y, "start", "goal met")
	c.box(430, 450, y, 12, missedColor)
	c.text(456, y, "start", "goal missed")
	c.goal(560, y)
	c.text(568, y, "start", "goal")
	c.bare(630, y)
	c.text(640, y, "start", "bare loop")
}
