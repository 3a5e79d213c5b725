// Command classic is the usual design of a shortener, as the benchmarks'
// baseline: gin and one Redis GET for each visit, with no log and no counting.
package main

import (
	"errors"
	"log"
	"net/http"
	"os"

	"github.com/gin-gonic/gin"
	"github.com/redis/go-redis/v9"
)

func main() {
	opts, err := redis.ParseURL(os.Getenv("REDIS"))
	if err != nil {
		log.Fatal("REDIS is not a Redis URL")
	}
	opts.PoolSize = 64 // one for each of the load's connections
	links := redis.NewClient(opts)

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/:code", func(c *gin.Context) {
		switch url, err := links.Get(c.Request.Context(), "classic:"+c.Param("code")).Result(); {
		case errors.Is(err, redis.Nil):
			c.Status(http.StatusNotFound)
		case err != nil:
			c.Status(http.StatusServiceUnavailable)
		default:
			c.Header("Cache-Control", "private, no-store")
			c.Redirect(http.StatusFound, url)
		}
	})
	log.Fatal(router.Run(os.Getenv("LISTEN")))
}
