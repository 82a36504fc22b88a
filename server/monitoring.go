package server

import "github.com/agentvitals/agentvitals/server/monitoring"

func (s *Server) registerMonitoring() {
	s.registry.MustRegister(monitoring.NewDatabase(s.options.DB))
	s.registry.MustRegister(monitoring.Process(s.options.Engine, s.reloadFailed.Load)...)
	if !s.options.NoEvaluate {
		config := func() monitoring.Config { return s.config.Load().Prometheus }
		s.registry.MustRegister(monitoring.Evaluations(s.alerting.evaluator, config, s.options.Now)...)
	}
}
