package server

import "github.com/gin-gonic/gin"

// MountedRoutes lists what the service answers.
func (s *Server) MountedRoutes() gin.RoutesInfo { return s.handler.(*gin.Engine).Routes() }
