package cli

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"
)

// newMetrics gives what the Temporal SDK and the workflows measure to Prometheus. It returns the handler for a Temporal
// client, and the page that shows what that is given.
func newMetrics() (client.MetricsHandler, http.Handler) {
	all := &series{}
	registry := prometheus.NewRegistry()
	registry.MustRegister(all, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return metricsHandler{all, prometheus.Labels{}}, promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// series describes nothing beforehand, because the SDK gives one name different sets of tags.
type series struct{ byKey sync.Map }

func (*series) Describe(chan<- *prometheus.Desc) {}

func (s *series) Collect(out chan<- prometheus.Metric) {
	for _, c := range s.byKey.Range {
		c.(prometheus.Collector).Collect(out)
	}
}

type metricsHandler struct {
	all  *series
	tags prometheus.Labels
}

func (h metricsHandler) WithTags(tags map[string]string) client.MetricsHandler {
	h.tags = maps.Clone(h.tags)
	for key, value := range tags {
		h.tags[key] = strings.ToValidUTF8(value, "?")
	}
	return h
}

// findMetric returns the metric of a name and the handler's tags, which it creates on first use.
func findMetric[M any](h metricsHandler, name string, create func(prometheus.Opts) M) M {
	key := fmt.Sprintf("%s %q", name, h.tags)
	m, known := h.all.byKey.Load(key)
	if !known {
		m, _ = h.all.byKey.LoadOrStore(key, create(prometheus.Opts{Name: name, Help: name, ConstLabels: h.tags}))
	}
	return m.(M)
}

type (
	counter struct{ prometheus.Counter }
	gauge   struct{ prometheus.Gauge }
	timer   struct{ prometheus.Histogram }
)

func (c counter) Inc(n int64)          { c.Add(float64(max(n, 0))) }
func (g gauge) Update(value float64)   { g.Set(value) }
func (t timer) Record(d time.Duration) { t.Observe(d.Seconds()) }

func (h metricsHandler) Counter(name string) client.MetricsCounter {
	return findMetric(h, name+"_total", func(o prometheus.Opts) counter { return counter{prometheus.NewCounter(prometheus.CounterOpts(o))} })
}

func (h metricsHandler) Gauge(name string) client.MetricsGauge {
	return findMetric(h, name, func(o prometheus.Opts) gauge { return gauge{prometheus.NewGauge(prometheus.GaugeOpts(o))} })
}

func (h metricsHandler) Timer(name string) client.MetricsTimer {
	return findMetric(h, name+"_seconds", func(o prometheus.Opts) timer {
		return timer{prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: o.Name, Help: o.Help, ConstLabels: o.ConstLabels, Buckets: prometheus.ExponentialBuckets(0.005, 4, 10),
		})}
	})
}
